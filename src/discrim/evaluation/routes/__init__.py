"""The ways to get held-out predictions. Each equals refitting."""
