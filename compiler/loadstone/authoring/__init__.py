"""Help with writing jobs: drafting one from its source, testing it, and describing its tables to dbt."""
