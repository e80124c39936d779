"""The training side: data, networks, training, calibration and export."""
