"""What `edgeage bench` measures."""
