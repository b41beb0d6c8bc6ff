"""A double of SMAC, for tests on machines without StarCraft II."""
