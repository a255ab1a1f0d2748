"""Table files, the column schema and model files."""
