"""Cross-validation, tuning, permutation tests and stepwise selection."""
