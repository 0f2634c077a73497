"""Schedules jobs, executes their scripts and reconciles the counts."""
