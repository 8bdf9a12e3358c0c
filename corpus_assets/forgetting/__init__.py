"""Keeps the documents of `<recipe>.forget` out of what a build stores and packs."""
