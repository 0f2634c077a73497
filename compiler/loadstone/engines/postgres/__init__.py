"""PostgreSQL, version 16 and later."""
