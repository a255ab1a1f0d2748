"""From moments to covariances, densities and canonical axes."""
