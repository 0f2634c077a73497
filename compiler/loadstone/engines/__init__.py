"""One package an engine: its profile, SQL, connection, staging and commit."""
