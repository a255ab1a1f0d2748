"""The scikit-learn faces: parameters, validation and tags."""
