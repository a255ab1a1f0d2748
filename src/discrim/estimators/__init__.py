"""The scikit-learn estimators, the protocol by which they say what they can do, and a registry."""
