"""The age nets."""
