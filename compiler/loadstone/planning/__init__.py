"""The one way from a job to its script: live, offline or dry."""
