"""Sources that a model writes, and the prompts that it is given about documents."""
