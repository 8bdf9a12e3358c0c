"""The recipe: typed options, loading with line numbers, starters."""
