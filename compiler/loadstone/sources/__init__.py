"""What has arrived for a job, and how it lands."""
