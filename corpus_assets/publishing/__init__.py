"""Uploading finished packs: to S3, to the Hugging Face Hub, or to any fsspec URL."""
