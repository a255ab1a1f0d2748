"""Cross-validation, tuning and permutation tests."""
