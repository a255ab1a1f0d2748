"""Class counts, means and scatter: accumulated in one pass, and merged exactly."""
