"""Formatting models and metrics as text and HTML."""
