"""The task contract and the built-in simulators."""
