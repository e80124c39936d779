"""Pixels to faces and their ages."""
