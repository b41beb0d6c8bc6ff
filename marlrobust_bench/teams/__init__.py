"""Players, and the networks that speak and act."""
