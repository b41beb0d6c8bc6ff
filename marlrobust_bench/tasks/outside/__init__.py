"""Tasks that other packages simulate. What their workers import needs no torch, so they start quickly."""
