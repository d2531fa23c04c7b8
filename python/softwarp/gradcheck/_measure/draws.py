"""The random numbers of a check."""

from dataclasses import dataclass

import numpy as np

from softwarp.gradcheck._function.function import Function
from softwarp.gradcheck._libraries import Array

from .vectors import random_weights


@dataclass
class Draws:
    """A generator, and the user's cotangent if there is one."""

    function: Function
    rng: np.random.Generator
    given: Array | None

    def cotangent(self) -> Array:
        """Return the user's cotangent, or a new random one."""
        if self.given is not None:
            return self.given
        weights = random_weights(self.rng, self.function.live.size)
        weights[~self.function.live] = 0.0
        return self.function.outputs.rounded(weights)
