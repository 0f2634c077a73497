"""Frozen jobs, outputs, saved schemas and results: what the rest may know of a project."""
