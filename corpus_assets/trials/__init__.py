"""Small training runs: their packs, the built-in trainer, and what their losses say."""
