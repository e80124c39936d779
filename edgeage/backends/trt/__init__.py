"""Builds, checks, caches and runs TensorRT engines."""
