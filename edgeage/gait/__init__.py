"""A walk's silhouettes to an age."""
