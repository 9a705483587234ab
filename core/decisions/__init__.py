"""From scores to decisions: recommend, fit, flag and rate, and the checkers that the first two save."""
