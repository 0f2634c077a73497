name: from_bucket
