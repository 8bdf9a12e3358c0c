"""Results kept under their fingerprints, written whole or not at all."""
