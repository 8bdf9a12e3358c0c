"""The `corpus` command: parsing and printing only."""
