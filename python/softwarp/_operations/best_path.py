"""The hard path of one pair. Its length decides a shape, so it cannot be traced."""

import math
from types import MappingProxyType

from softwarp._core import Autodiff, Call, Named, Shape
from softwarp._core.arrays import DOUBLE, INDEX
from softwarp._operations.sources import OnSeries


class BestPath(OnSeries):
    """The library writes the path into the first "steps" rows of an array that any path fits."""

    name, result = "best_path", "path"
    dtypes = MappingProxyType({"path": INDEX, "steps": INDEX, "values": DOUBLE})

    def shapes(self, call: Call) -> dict[str, Shape]:
        return {"path": (sum(self.extents(call)) - 1, 2), "steps": (), "values": ()}

    def finished(self, call: Call, outputs: Named) -> Named:
        steps = int(outputs["steps"])
        if steps == 0:  # on a device, where the library cannot raise
            bad = "an argument holds NaN, an infinity, or a length or range that is not possible"
            too_large = "the cost of every path from x to y overflows"
            cause = bad if math.isnan(float(outputs["values"])) else too_large
            raise ValueError(f"{call.options['caller']}: {cause}")
        return {"path": outputs["path"][:steps].copy()}

    def in_framework(self, adapter: Autodiff, call: Call) -> Named:
        path = adapter.indices_from_host(call, (None, 2))
        if path is None:
            raise TypeError(
                f"{call.options['caller']}: the arguments are traced, and the length of a path "
                "depends on their values; in compiled or mapped code, call alignment with gamma=0"
            )
        return {"path": path}


BEST_PATH = BestPath()
