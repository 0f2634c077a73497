"""Proves the conversions and the write modes on a warehouse."""
