"""Mistakes in a job that show without its source."""
