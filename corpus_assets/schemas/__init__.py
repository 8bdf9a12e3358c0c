"""What the stages hand each other on disk."""
