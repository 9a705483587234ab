"""Multi-hop claims from a user's documents, labelled by the way they were made (Seo et al. 2025)."""
