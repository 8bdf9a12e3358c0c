"""What compiled kernels share: Arrow's buffers, UTF-8 and character classes."""
