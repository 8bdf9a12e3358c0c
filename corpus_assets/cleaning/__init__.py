"""From a source's documents to its filtered pool."""
