"""The linear kernel, solved for w by an interior-point method."""
