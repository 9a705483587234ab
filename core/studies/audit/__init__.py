"""The label audit: find doubtful labels, have people review them, apply what they decided."""
