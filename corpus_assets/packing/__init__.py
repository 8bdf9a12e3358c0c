"""Which documents go where in a pack, and gathering their ids."""
