"""One module for each stage: what it depends on and the tasks that make it."""
