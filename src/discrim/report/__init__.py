"""The analysis as data, and its text, HTML and JSON renderers."""
