"""The face age net."""
