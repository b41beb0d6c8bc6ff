"""Particle worlds: four scenarios on one physics."""
