"""Generates silhouettes of walkers of all ages."""
