"""The interface for defenses, and the built-in ones."""
