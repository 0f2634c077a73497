"""YAML, JSON and Jinja become data that remembers its lines."""
