"""Classical tests, as algebra on moments."""
