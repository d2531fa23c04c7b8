"""Sparse and ragged arguments, seen as a fixed pattern around one dense array of stored values."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Sparse(NamedTuple):
    """A sparse array's stored values, and the way back from other values.

    `pick` takes a gradient of the array's `shape`, dense or sparse, to that of the stored values.
    """

    values: Any
    shape: tuple[int, ...]
    rebuild: Callable[[Any], Any]
    pick: Callable[[Any], Any]


def is_a(value: Any, package: str, kind: str) -> bool:
    """Tell whether `value` is of a class of a package, without importing the package."""
    module = sys.modules.get(package)
    return module is not None and isinstance(value, getattr(module, kind, ()))


def open_sparse(value: Any) -> Sparse | None:
    """Take a sparse or ragged array apart; anything else gives None."""
    if is_a(value, "torch", "Tensor") and "sparse" in str(value.layout):
        return _torch_sparse(value)
    if is_a(value, "torch", "Tensor") and "jagged" in str(value.layout):
        return _torch_jagged(value)
    if is_a(value, "tensorflow", "SparseTensor"):
        return _tensorflow_sparse(value)
    if is_a(value, "tensorflow", "RaggedTensor"):
        return Sparse(value.flat_values, tuple(value.shape), value.with_flat_values, lambda g: g)
    if is_a(value, "jax.experimental.sparse", "JAXSparse"):
        return _jax_sparse(value)
    modules = filter(None, map(sys.modules.get, ["scipy.sparse", "cupyx.scipy.sparse"]))
    return _scipy_sparse(value) if any(module.issparse(value) for module in modules) else None


def _torch_sparse(tensor: Any) -> Sparse:
    torch: Any = sys.modules["torch"]
    plain = tensor.detach()
    options = {"size": plain.shape, "check_invariants": False}

    def build(values: Any) -> Any:
        if plain.is_sparse:
            flag = plain.is_coalesced()
            return torch.sparse_coo_tensor(plain._indices(), values, is_coalesced=flag, **options)
        if plain.layout in (torch.sparse_csr, torch.sparse_bsr):
            indices = plain.crow_indices(), plain.col_indices()
        else:
            indices = plain.ccol_indices(), plain.row_indices()
        return torch.sparse_compressed_tensor(*indices, values, layout=plain.layout, **options)

    def pick(gradient: Any) -> Any:
        if plain.is_sparse and plain.is_coalesced():
            return gradient.sparse_mask(plain).values()
        if plain.is_sparse:
            return gradient.to_dense()[tuple(plain._indices())]
        count = torch.arange(1, stored.numel() + 1, device=plain.device)
        places = build(count.view(stored.shape)).to_dense()
        return gradient.to_dense()[places > 0][places[places > 0].argsort()].view(stored.shape)

    # PyTorch's own constructors lack some of these derivatives, and have a wrong second one for
    # uncoalesced indices.
    class Rebuild(torch.autograd.Function):  # type: ignore[misc]
        backward = staticmethod(lambda ctx, gradient: None if gradient is None else pick(gradient))

        @staticmethod
        def forward(ctx: Any, values: Any) -> Any:
            ctx.set_materialize_grads(False)
            return build(values)

    stored = (plain._values() if plain.is_sparse else plain.values()).detach().clone()
    stored.requires_grad_(tensor.requires_grad)
    return Sparse(stored, tuple(plain.shape), Rebuild.apply, pick)


def _torch_jagged(tensor: Any) -> Sparse:
    axis = next(k for k, length in enumerate(tensor.shape) if not isinstance(length, int))
    rebuild = partial(
        sys.modules["torch"].nested.nested_tensor_from_jagged,
        offsets=tensor.offsets(),
        lengths=tensor.lengths(),
        jagged_dim=axis,
    )
    stored = tensor.values().detach().clone().requires_grad_(tensor.requires_grad)
    return Sparse(stored, tuple(tensor.shape), rebuild, lambda gradient: gradient.values())


def _tensorflow_sparse(tensor: Any) -> Sparse:
    tf: Any = sys.modules["tensorflow"]

    def pick(gradient: Any) -> Any:
        if isinstance(gradient, tf.SparseTensor):
            gradient = tf.scatter_nd(gradient.indices, gradient.values, gradient.dense_shape)
        return tf.gather_nd(gradient, tensor.indices)

    return Sparse(tensor.values, tuple(tensor.shape), tensor.with_values, pick)


def _jax_sparse(array: Any) -> Sparse:
    jax: Any = sys.modules["jax"]
    (values, *indices), layout = jax.tree_util.tree_flatten(array)

    def rebuild(values: Any) -> Any:
        return layout.unflatten([values, *indices])

    def pick(gradient: Any) -> Any:
        if type(gradient) is type(array) and gradient.indices.dtype == jax.dtypes.float0:
            return gradient.data  # It comes from JAX's autodiff, and has the array's pattern.
        dense = gradient.todense() if hasattr(gradient, "todense") else gradient
        return jax.vjp(lambda values: rebuild(values).todense(), values)[1](dense)[0]

    return Sparse(values, array.shape, rebuild, pick)


def _scipy_sparse(matrix: Any) -> Sparse:
    # A format with no plain array of values is varied as COO, and converted back.
    direct = matrix.format in ("coo", "csr", "csc", "bsr")
    pattern = matrix if direct else matrix.tocoo()

    def rebuild(values: Any) -> Any:
        rebuilt = copy.deepcopy(pattern)
        rebuilt.data = values
        return rebuilt.asformat(matrix.format)

    def pick(gradient: Any) -> Any:
        places = pattern.tocoo()
        dense = gradient.toarray() if hasattr(gradient, "toarray") else gradient
        return dense[(places.row, places.col)[-dense.ndim :]].reshape(pattern.data.shape)

    return Sparse(pattern.data, matrix.shape, rebuild, pick)
