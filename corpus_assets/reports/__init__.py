"""What people read about a build."""
