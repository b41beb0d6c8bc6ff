"""Battles with SMAC's interface and StarCraft II's unit numbers, on a simulator of their own."""
