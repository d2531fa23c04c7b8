"""What every layer above shares: options, calls, and the one route to native code."""

from softwarp._core.adapter import Adapter, Autodiff
from softwarp._core.arrays import Array, Shape, differ, format_of
from softwarp._core.call import (
    Call,
    Named,
    Names,
    Operation,
    Template,
    direction_name,
    gradient_name,
    result_of,
)
from softwarp._core.extras import needs
from softwarp._core.options import DEFAULTS, DIFFERENTIABLE, LENGTHS, Options, SeriesOptions
