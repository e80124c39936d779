"""Accuracy and speed against their targets, beside the OpenVINO peer."""
