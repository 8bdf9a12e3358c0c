"""Packs on disk: writing them for trainers, and reading them back."""
