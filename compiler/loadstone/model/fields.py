"""The kinds of value that the keys of a project file take."""

# Stands in for a value whose mistake is already reported, so that the rest can still be checked.
BROKEN = object()
