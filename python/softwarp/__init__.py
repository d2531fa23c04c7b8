"""Soft-DTW with gradients that are fast and shown to be right."""
