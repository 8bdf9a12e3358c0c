"""Files on the Hub, on web servers and in S3: listing them once, and fetching only what is read."""
