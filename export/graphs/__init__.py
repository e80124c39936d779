"""Torch nets to ONNX graphs in three precisions that share one weights file, and to an INT8 graph for CPUs."""
