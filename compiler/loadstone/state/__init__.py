"""The ledger: what each job has loaded, and how its runs went."""
