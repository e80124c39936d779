"""Runs graphs: the Runner contract and its implementations."""
