"""Sparse inputs, whose stored values are varied."""

import operator

import numpy as np
import pytest
import scipy.sparse

from gradcheck.operations import torch_operation
from softwarp.gradcheck import assert_grad, check_grad

MATRIX = np.array([[1.0, 0, 2, 0], [0, -3, 0, 0.5]])
DENSE = np.linspace(-1, 2, 12).reshape(4, 3)
FACTORS = pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.001, "fail")])

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


@FACTORS
@pytest.mark.parametrize("as_sparse", [False, True])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "lil", "dok", "dia"])
def test_scipy_gradients_count_where_values_are_stored(layout, as_sparse, factor, verdict):
    def vjp(args, u):
        assert args[0].format == layout
        gradient = factor * u @ args[1].T
        return scipy.sparse.csr_array(gradient) if as_sparse else gradient, args[0].T @ u

    matrix = scipy.sparse.coo_array(MATRIX).asformat(layout)
    report = check_grad(lambda a, b: a @ b, matrix, DENSE, vjp=vjp)
    assert report.verdict == verdict
    np.testing.assert_array_equal(matrix.toarray(), MATRIX)


def test_a_scipy_matrix_that_gets_no_gradient_is_a_constant():
    matrix = scipy.sparse.csr_matrix(MATRIX)
    report = assert_grad(
        lambda a, b: a @ b, matrix, DENSE, vjp=lambda args, u: (None, args[0].T @ u)
    )
    assert report.notes == ["held constant, unless named in wrt: a"]


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_wrong_gradient_of_a_sparse_operand_fails(requires_grad):
    torch = pytest.importorskip("torch")
    s, d = torch.tensor(MATRIX).to_sparse(), torch.tensor(DENSE)
    s.requires_grad_(requires_grad), d.requires_grad_(requires_grad)
    assert "input args[0]: agrees" in str(assert_grad(torch.sparse.mm, s, d))
    wrong = torch_operation(torch.sparse.mm, lambda u, s, d: (100 * s, s.t() @ u))
    assert check_grad(wrong, s, d).findings[0].input == "args[0]"
    dropped = torch_operation(torch.sparse.mm, lambda u, s, d: (None, s.t() @ u))
    assert check_grad(dropped, s, d).verdict == ("fail" if requires_grad else "pass")


@FACTORS
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("layout", ["coo", "csr", "csc", "bsr", "bsc"])
def test_each_layout_of_pytorch_is_kept(layout, dtype, factor, verdict):
    torch = pytest.importorskip("torch")
    layout, blocks = getattr(torch, f"sparse_{layout}"), (1, 2) if layout[0] == "b" else None
    s = torch.tensor(MATRIX.astype(dtype)).to_sparse(layout=layout, blocksize=blocks)
    spoil = torch_operation(torch.clone, lambda u, x: factor * u)

    def f(s):
        assert s.layout == layout
        return spoil(s.to_dense()).exp()

    assert check_grad(f, s).verdict == verdict
    explicit = check_grad(f, s, vjp=lambda args, u: factor * u * args[0].to_dense().exp().conj())
    assert explicit.verdict == verdict


@pytest.mark.parametrize("method", ["clone", "coalesce", "to_sparse_csr"])
def test_repeated_indices_and_a_second_order_work(method):
    torch = pytest.importorskip("torch")
    s = torch.sparse_coo_tensor([[1, 0, 1], [1, 2, 1]], [1.0, 2, 3], (2, 4), dtype=torch.float64)
    s = getattr(s, method)()
    assert assert_grad(lambda s, d: (s.to_dense() @ d).sin(), s, torch.tensor(DENSE), order=2)


@FACTORS
@pytest.mark.parametrize("kind", ["BCOO", "BCSR"])
def test_jax_sparse_arrays(kind, factor, verdict):
    jax = pytest.importorskip("jax")
    s = getattr(pytest.importorskip("jax.experimental.sparse"), kind).fromdense(MATRIX.astype("f4"))
    d = jax.numpy.asarray(DENSE, "float32")

    def f(s):
        return factor * (s @ d) - jax.lax.stop_gradient((factor - 1) * (s @ d))

    assert check_grad(f, s).verdict == verdict
    assert check_grad(lambda s: s @ d, s, vjp=lambda args, u: factor * u @ d.T).verdict == verdict


@FACTORS
def test_tensorflow_sparse_and_ragged_tensors(factor, verdict):
    tf = pytest.importorskip("tensorflow")
    spoil = tf.custom_gradient(lambda x: (tf.identity(x), lambda u: factor * u))
    s, ragged = tf.sparse.from_dense(MATRIX), tf.ragged.constant([[1.0, 2], [3]], "float64")

    def product(s):
        return spoil(tf.sparse.sparse_dense_matmul(s, DENSE))

    assert check_grad(product, s).verdict == verdict
    assert check_grad(product, s, vjp=lambda args, u: factor * u @ DENSE.T).verdict == verdict
    assert check_grad(lambda r: tf.ragged.map_flat_values(spoil, r * r), ragged).verdict == verdict


def test_the_gradient_of_jax_itself_and_a_sparse_vector_are_read():
    vector = scipy.sparse.coo_array(MATRIX[0])
    assert_grad(lambda v: v.toarray() ** 2, vector, vjp=lambda args, u: 2 * u * args[0].toarray())
    jax, sparse = pytest.importorskip("jax"), pytest.importorskip("jax.experimental.sparse")
    args = sparse.BCOO.fromdense(MATRIX.astype("f4")), jax.numpy.asarray(DENSE, "float32")
    assert assert_grad(
        operator.matmul, *args, vjp=lambda args, u: jax.vjp(operator.matmul, *args)[1](u)
    )


@FACTORS
@pytest.mark.parametrize("transposed", [False, True])
def test_torch_jagged_tensors(transposed, factor, verdict):
    torch = pytest.importorskip("torch")
    rows = torch.tensor(DENSE).split([1, 3])
    batch = torch.nested.nested_tensor(rows, layout=torch.jagged, requires_grad=True)

    def f(x):
        y = x.sin()
        return y + (factor - 1) * (y - y.detach())

    assert check_grad(f, batch.transpose(1, 2) if transposed else batch).verdict == verdict
