"""The warning for a NaN that was read as padding, and may be a model's fault."""

import warnings


def warn_of_guess(operation: str, lengths_name: str, stacklevel: int = 1) -> None:
    """Say that lengths were taken from the NaN of series that are being differentiated."""
    warnings.warn(
        f"{operation}: trailing NaN steps of a series that is being differentiated were read as "
        f"padding, which would hide a model that has diverged; pass {lengths_name}, and a NaN "
        "within them gives NaN",
        RuntimeWarning,
        stacklevel=stacklevel + 1,
    )
