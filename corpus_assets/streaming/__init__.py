"""`stream`: one source's cleaned documents as an iterator, with no build."""
