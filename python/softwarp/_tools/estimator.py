"""What the scikit-learn estimators have in common. No pickle refers to this module."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from softwarp._core import Array, Options, settings
from softwarp._core.frames import Columns
from softwarp._core.options import OPTIONS
from softwarp._tools import averaging
from softwarp._tools.buckets import DataSet
from softwarp._tools.cdist import all_pairs
from softwarp._tools.dataset import finite_on_host, pair_up, read
from softwarp._tools.host import floats_on_host, to_host


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Reads data sets, and compares them under the parameters that all estimators have."""

    channels_first = False
    _fitted_channels_first = False
    """The layout of the fitted series, which `set_params` does not change."""
    _columns: Columns | None = None
    """Those of the DataFrames of the training set."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        # scikit-learn's validation holds `predict` to the width that `fit` saw, here a length.
        tags.no_validation = True
        return tags

    @property
    def _name(self) -> str:
        return type(self).__name__

    def _read(self, X: Array, name: str = "X") -> DataSet:
        data = read(self._name, name, X, channels_first=self.channels_first)
        return finite_on_host(self._name, name, data)

    def _note(self, training: DataSet) -> None:
        """Keep the form of the training set. What is as usual stays out of the pickled state."""
        self.n_features_in_ = training.longest
        for name in "_columns", "_fitted_channels_first":
            self.__dict__.pop(name, None)
        if training.columns is not None:
            self._columns = training.columns
        if self.channels_first:
            self._fitted_channels_first = True

    def _in_fitted_layout(self, series: NDArray[Any]) -> NDArray[Any]:
        """Turn ``(count, steps, channels)`` to the layout of the training set, or back."""
        return series.swapaxes(1, 2) if self._fitted_channels_first else series

    def _stored(self, series: NDArray[Any], lengths: NDArray[Any] | None = None) -> DataSet:
        """Return the data set of a fitted attribute."""
        return DataSet.of(self._in_fitted_layout(series), lengths)

    def _pair_up(
        self, x: DataSet, y: DataSet, names: tuple[str, str]
    ) -> tuple[DataSet, DataSet, Options]:
        if isinstance(self.band, list | tuple) or getattr(self.band, "ndim", 0) != 0:
            raise ValueError(
                f"{self._name}: band must be a radius, a fraction or None, got an array"
            )
        keywords = [name for name in OPTIONS if hasattr(self, name)]
        given = {key: to_host(self._name, key, getattr(self, key)) for key in keywords}
        _, x, y, options = pair_up(self._name, x, y, given, self.divergence, names)
        return x, y, options

    def _training(self, X: Array) -> tuple[DataSet, Options]:
        data = self._read(X)
        *_, options = self._pair_up(data, data, ("X", "X"))
        return data, options

    def _goal(self, X: Array, limit: str, least: int = 1) -> tuple[DataSet, averaging.Goal]:
        """Return the training set and how to average it, within the parameter named `limit`."""
        tol = settings.tolerance(self._name, self.tol)
        max_iter = settings.count(self._name, limit, getattr(self, limit), least)
        data, options = self._training(X)
        return data, averaging.Goal(options, self.divergence, tol, max_iter)

    def _against(self, queries: DataSet, fitted: DataSet) -> NDArray[Any]:
        """Return ``(queries, fitted)`` values, with the fitted series first as in training."""
        fitted = fitted._replace(columns=self._columns)
        fitted, queries, options = self._pair_up(fitted, queries, ("the training set", "X"))
        values: NDArray[Any] = all_pairs(fitted, queries, options, self.divergence).T
        if not np.isfinite(values).all():
            raise ValueError(f"{self._name}: the costs overflow; scale the series down")
        return np.ascontiguousarray(values)

    def _length(self, data: DataSet, weights: averaging.Floats | None = None) -> int:
        if self.length is None:
            return averaging.typical_length(data, weights)
        return settings.count(self._name, "length", self.length)

    def _given_y(self, y: Array) -> Array:
        if y is None:
            raise ValueError(f"{self._name}: fit requires y to be passed, but the target y is None")
        return to_host(self._name, "y", y)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self._name}: {message}", ConvergenceWarning, stacklevel=3)


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Also reads labels."""

    def _classes(self, y: Array, count: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Return the classes, and each series' place among them."""
        y = column_or_1d(self._given_y(y), warn=True)
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        if len(y) != count:
            raise ValueError(f"{self._name}: X has {count} series, and y has {len(y)} labels")
        return np.unique(y, return_inverse=True)


class Regressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """Also reads targets."""

    def _targets(self, y: Array, count: int) -> NDArray[np.float64]:
        """Return a copy, ``(count,)`` or ``(count, outputs)``."""
        targets = floats_on_host(self._name, "y", self._given_y(y))
        if targets.ndim not in (1, 2) or len(targets) != count or targets.size == 0:
            raise ValueError(
                f"{self._name}: X has {count} series, so y must have shape ({count},) or "
                f"({count}, outputs), got {targets.shape}"
            )
        if not (finite := np.isfinite(targets)).all():
            first = np.argwhere(~finite)[0, 0]
            raise ValueError(f"{self._name}: y[{first}] holds NaN or infinity, and must be finite")
        return targets
