"""The face detector: a proposer that scans the picture and a refiner that checks its candidates."""
