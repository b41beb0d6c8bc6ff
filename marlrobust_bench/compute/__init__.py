"""Devices, kernel compilation, CUDA graphs and random streams."""
