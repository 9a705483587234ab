"""Whether a generator uses its context: the CARE-RAG test, on any guideline."""
