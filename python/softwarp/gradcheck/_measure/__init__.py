"""Slopes from values alone, with error bars, and the claimed derivatives beside them."""
