"""What every package shares: errors, names, types and secrets."""
