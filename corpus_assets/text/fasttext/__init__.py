"""Reads the models of fastText, and does its arithmetic in kernels."""
