"""Torch nets to ONNX graphs in three precisions that share one weights file."""
