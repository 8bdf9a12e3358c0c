"""Verdicts on every document: duplicate or kept, and in which split."""
