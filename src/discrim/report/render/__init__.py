"""The forms of a report: terminal text, an HTML page with figures, and JSON."""
