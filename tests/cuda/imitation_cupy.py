"""As much of CuPy as softwarp uses, over host memory, for the emulated kernels.

It is as strict as CuPy where that matters: an array does not turn into a NumPy array or mix with
one, and a function that CuPy lacks is missing. `empty` poisons its memory, and `waits` counts what
would make the host wait for a device.
"""

import contextlib
import types

import numpy as np

waits = 0
_current = types.SimpleNamespace(device=0, streams={})

_FUNCTIONS = """
abs all amax any arange broadcast_to concatenate expm1 full isfinite isnan log1p maximum moveaxis
ones ones_like reshape sign sqrt stack sum where zeros zeros_like
""".split()  # noqa: SIM905
_METHODS = "all", "any", "astype", "copy", "max", "ravel", "reshape", "sum", "transpose"


class Device:
    def __init__(self, number):
        self.id = number

    def __enter__(self):
        self._previous, _current.device = _current.device, self.id

    def __exit__(self, *_):
        _current.device = self._previous


@contextlib.contextmanager
def using_stream(pointer):
    """Like ``with cupy.cuda.Stream()``. Each device has a current stream of its own."""
    _current.streams[_current.device] = pointer
    yield
    _current.streams.clear()


cuda = types.SimpleNamespace(
    Device=Device,
    get_current_stream=lambda: types.SimpleNamespace(ptr=_current.streams.get(_current.device, 0)),
)


def _unwrapped(value, hosts_allowed=False):
    if isinstance(value, list | tuple):
        return type(value)(_unwrapped(item, hosts_allowed) for item in value)
    if isinstance(value, np.ndarray) and not hosts_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value.host if isinstance(value, ndarray) else value


def _apply(function, *arguments, **keywords):
    result = function(*_unwrapped(arguments), **{k: _unwrapped(v) for k, v in keywords.items()})
    return ndarray(np.asarray(result), _current.device)


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host, device):
        self.host, self.device = host, Device(device)
        self.data = types.SimpleNamespace(ptr=host.ctypes.data if host.size else 0)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        with np.errstate(all="ignore"):
            return _apply(getattr(ufunc, method), *inputs, **keywords)

    def __getattr__(self, name):
        if name in ("dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
            return getattr(self.host, name)
        if name in _METHODS:
            return lambda *arguments, **keywords: _apply(
                getattr(self.host, name), *arguments, **keywords
            )
        raise AttributeError(name)

    @property
    def T(self):
        return self.transpose()

    @property
    def __cuda_array_interface__(self):
        return self.host.__array_interface__

    def __len__(self):
        return len(self.host)

    def __getitem__(self, index):
        return ndarray(np.asarray(self.host[_unwrapped(index, True)]), self.device.id)

    def __setitem__(self, index, value):
        self.host[_unwrapped(index, True)] = _unwrapped(value)

    def get(self):
        global waits
        waits += 1
        return self.host.copy()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())


def asarray(value, dtype=None):
    if isinstance(value, ndarray):
        return ndarray(np.asarray(value.host, dtype), value.device.id)
    return ndarray(np.array(value, dtype), _current.device)


def empty(shape, dtype=float):
    host = np.empty(shape, dtype)
    host.reshape(-1).view(np.uint8).fill(0xFF)
    return ndarray(host, _current.device)


def __getattr__(name):
    if name not in _FUNCTIONS:
        raise AttributeError(name)
    return lambda *arguments, **keywords: _apply(getattr(np, name), *arguments, **keywords)
