"""What `corpus forget` would remove, and what it cannot."""
