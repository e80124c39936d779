"""The body net: an age group from a crop of a whole person."""
