"""Check the derivatives of any function against its own values, with no tolerance to tune."""

from ._check import assert_grad, check_grad
from ._report import Finding, Report

__all__ = ["Finding", "Report", "assert_grad", "check_grad"]
