"""Where files lie: on this machine, in a bucket, or on a server."""
