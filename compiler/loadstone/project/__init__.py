"""Project files become the model, or diagnostics."""
