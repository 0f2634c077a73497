"""Synapse and Azure SQL, which share T-SQL and a driver."""
