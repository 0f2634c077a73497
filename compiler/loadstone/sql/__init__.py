"""A plan becomes a script, in standard SQL that each engine overrides where it must."""
