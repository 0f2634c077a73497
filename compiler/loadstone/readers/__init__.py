"""One package a format: a file becomes text records, or the options for a native scan."""
