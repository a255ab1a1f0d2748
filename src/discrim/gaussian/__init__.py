"""The mathematics: moments, covariances, densities and canonical axes."""
