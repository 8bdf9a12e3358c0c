"""The graph of assets, their fingerprints, and what is out of date."""
