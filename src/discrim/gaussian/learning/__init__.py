"""What the default learns from held-out rows when they are few: shrinkage and calibration."""
