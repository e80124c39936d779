"""Files and arrays to upright pictures."""
