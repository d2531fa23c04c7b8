"""The gradient checker, turned on softwarp's own functions."""
