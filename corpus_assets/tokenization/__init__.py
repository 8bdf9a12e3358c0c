"""Training and loading tokenizers, and encoding pools."""
