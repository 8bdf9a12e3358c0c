"""Uploading finished packs: to a bucket, to the Hugging Face Hub, or to a folder."""
