"""The web pages of the studies and the decisions, on the shell of the statistics report."""
