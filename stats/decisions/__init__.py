"""The mathematics of decisions: thresholds with a guarantee, cascades, blends and true rates."""
