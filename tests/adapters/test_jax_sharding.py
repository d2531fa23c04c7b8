"""Every differentiable function on four devices, against the same on one."""

import contextlib
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from sampling import sample

pytestmark = pytest.mark.usefixtures("jax_in_float64")

PAIRS, SHARED = P("pairs"), P()


def mesh_of(axis_type=AxisType.Auto, **axes):
    axes = axes or {"pairs": 4}
    return jax.make_mesh(
        (*axes.values(),), (*axes,), (axis_type,) * len(axes), devices=jax.devices("cpu")
    )


def costs(x, y):
    return jnp.sin(x[..., :, None, 0] - y[..., None, :, 1])


def whole(y, x):
    """For a gradient that is a result: each pair gets its own, on any number of devices."""
    return jnp.broadcast_to(y, (len(x), *y.shape[-2:]))


def of_gradients(function):
    def f(x, y, **options):
        value, (gx, gy) = function(x, whole(y, x), **options)
        return value + (gx**2).sum((1, 2)) + (gy**2).sum((1, 2))

    return f


def of_softmin(function):
    return lambda x, y, gamma, warp_penalty, **_: function(warp_penalty * costs(x, y), gamma=gamma)


FUNCTIONS = {
    name: getattr(sw, name)
    for name in (
        "soft_dtw",
        "divergence",
        "alignment",
        "dilate",
        "sharp_divergence",
        "mean_cost_divergence",
    )
} | {
    "soft_dtw_value_and_grad": of_gradients(sw.soft_dtw_value_and_grad),
    "divergence_value_and_grad": of_gradients(sw.divergence_value_and_grad),
    "soft_dtw_hvp": lambda x, y, **options: sw.soft_dtw_hvp(x, y, (x * x, y * y), **options)[0],
    "soft_dtw_from_cost": lambda x, y, **options: sw.soft_dtw_from_cost(costs(x, y), **options),
    "alignment_from_cost": lambda x, y, **options: sw.alignment_from_cost(costs(x, y), **options),
    "derivative_from_cost": lambda x, y, **options: sw.derivative_from_cost(
        costs(x, y), costs(y, x).mT, **options
    ),
    "softmin": of_softmin(sw.softmin),
    "softmin_weights": of_softmin(sw.softmin_weights),
    "cdist": lambda x, y, **options: sw.cdist(x, y[None], **options),
}


def forward(loss):
    return lambda args: jax.jvp(loss, (args,), (jax.tree.map(jnp.cos, args),))[1]


def reverse_over_reverse(loss):
    return jax.grad(lambda args: sum((g * g).sum() for g in jax.grad(loss)(args)))


ORDERS = {
    "reverse": jax.grad,
    "forward": forward,
    "forward over reverse": lambda loss: forward(jax.grad(loss)),
    "reverse over reverse": reverse_over_reverse,
}
WAYS = "grad outside", "grad inside", "unchecked", "explicit", "no mesh set", "automatic"
MATRIX = [
    case
    for case in itertools.product(FUNCTIONS, ORDERS, WAYS, ["shared y", "sharded y"])
    if (case[0], case[3]) != ("cdist", "sharded y")  # whose pairs are not a shard's own
]


@pytest.mark.parametrize(("name", "order", "way", "y_is"), sample(MATRIX, 15))
def test_four_devices_give_the_derivatives_of_one(rng, name, order, way, y_is):
    y_shape, y_spec = ((3, 2), SHARED) if y_is == "shared y" else ((8, 3, 2), PAIRS)
    args = tuple(map(jnp.asarray, (rng.normal(size=(8, 4, 2)), rng.normal(size=y_shape), 0.7, 0.2)))
    specs, lengths = (PAIRS, y_spec, SHARED, SHARED), jnp.array([4, 2, 3, 4, 1, 4, 3, 2])

    def total(args, lengths):
        x, y, gamma, penalty = args
        result = FUNCTIONS[name](x, y, gamma=gamma, warp_penalty=penalty, x_lengths=lengths)
        return jnp.sin(result).sum()

    def summed(args, lengths):
        return jax.lax.psum(total(args, lengths), "pairs")

    def derivative(loss, args, lengths):
        return ORDERS[order](lambda args: loss(args, lengths))(args)

    mesh = mesh_of(AxisType.Explicit if way in ("explicit", "no mesh set") else AxisType.Auto)
    spread = functools.partial(jax.shard_map, mesh=mesh, in_specs=(specs, PAIRS))
    if way == "grad inside" and order != "reverse over reverse":
        out_specs = SHARED if order == "forward" else specs
        f = spread(functools.partial(derivative, summed), out_specs=out_specs)
    elif way == "grad inside":  # and once more outside
        inner = spread(jax.grad(summed), out_specs=specs)
        f = jax.grad(lambda *given: sum((g * g).sum() for g in inner(*given)))
    elif way in ("grad outside", "unchecked"):
        loss = spread(summed, out_specs=SHARED, check_vma=way != "unchecked")
        f = functools.partial(derivative, loss)
    else:
        f = functools.partial(derivative, total)

    expected = jax.jit(functools.partial(derivative, total))(args, lengths)
    with jax.set_mesh(mesh):
        placed = jax.device_put((args, lengths), (specs, PAIRS))
    with contextlib.nullcontext() if way == "no mesh set" else jax.set_mesh(mesh):
        got = jax.jit(f)(*placed)
    assert np.any(jax.tree.leaves(expected)[0])
    for result, wanted in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert_allclose(result, wanted, rtol=1e-9, atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_the_gradient_of_a_shared_series_has_every_shard_in_it(wrap):
    x, shared = jnp.array([[0.0, 1, 2], [5, 3, 1]] * 2)[..., None], jnp.ones(3)
    values = jax.shard_map(sw.soft_dtw, mesh=mesh_of(), in_specs=(PAIRS, SHARED), out_specs=PAIRS)
    gradient = wrap(jax.grad(lambda shared: values(x, shared).sum()))(shared)
    assert_allclose(gradient / 2, [-8.050, -2.027, -1.977], atol=1e-3)


def test_a_sharded_option_or_direction_meets_shared_arrays(rng):
    x, y, directions = rng.normal(size=4), rng.normal(size=3), rng.normal(size=(4, 4, 3))
    gammas, cost = np.array([0.1, 0.5, 1, 2]), rng.normal(size=(4, 3))
    spread = functools.partial(
        jax.shard_map, mesh=mesh_of(), in_specs=(SHARED, PAIRS), out_specs=PAIRS
    )

    values = spread(lambda x, gamma: sw.soft_dtw(x, y, gamma=gamma[0])[None])
    expected = sum(reference.textbook(x, y, gamma=gamma).gx for gamma in gammas)
    reference.assert_gradient(
        np.asarray(jax.jit(jax.grad(lambda x: values(x, gammas).sum()))(x)), expected
    )

    changes = spread(lambda cost, v: sw.derivative_from_cost(cost, v[0])[None])
    got = jax.jit(jax.grad(lambda cost: (changes(cost, directions) * directions).sum()))(cost)
    reference.assert_gradient(
        np.asarray(got), sum(reference.Paths(cost).derivative(v, v) for v in directions)
    )


def all_pairs_gradients(x, y):
    solutions = [[reference.textbook(a, b) for b in y] for a in x]
    gx, gy = (
        np.array([[getattr(s, name) for s in row] for row in solutions]) for name in ("gx", "gy")
    )
    return gx.sum(1), gy.sum(0)


@pytest.mark.parametrize("way", ["shard_map", "explicit"])
def test_all_pairs_on_a_mesh_of_two_axes(rng, way):
    x, y = rng.normal(size=(2, 4, 5, 1))
    specs = P("rows"), P("columns")
    mesh = mesh_of(AxisType.Explicit, rows=2, columns=2)
    f = sw.cdist
    if way == "shard_map":
        f = jax.shard_map(sw.cdist, in_specs=specs, out_specs=P("rows", "columns"))
    with jax.set_mesh(mesh):
        got = jax.jit(jax.grad(lambda x, y: f(x, y).sum(), (0, 1)))(*jax.device_put((x, y), specs))
    for gradient, expected in zip(got, all_pairs_gradients(x, y), strict=True):
        reference.assert_gradient(np.asarray(gradient), expected)


@pytest.mark.parametrize("spec", [PAIRS, P(None, "pairs")], ids=["by series", "by step"])
def test_an_explicitly_sharded_data_set_meets_itself(rng, spec):
    x = rng.normal(size=(4, 4, 1))
    with jax.set_mesh(mesh_of(AxisType.Explicit)):
        got = jax.jit(jax.grad(lambda x: sw.cdist(x).sum()))(jax.device_put(x, spec))
    reference.assert_gradient(np.asarray(got), sum(all_pairs_gradients(x, x)))


def test_a_sharded_array_needs_no_mesh_to_be_set_and_gives_a_whole_result(rng):
    x, y = rng.normal(size=(8, 5, 1)), rng.normal(size=4)
    sharded = jax.device_put(x, jax.NamedSharding(mesh_of(AxisType.Explicit), PAIRS))
    expected = [float(reference.textbook(a, y).value) for a in x]
    for f in sw.soft_dtw, jax.jit(sw.soft_dtw), lambda x, y: sw.cdist(x, [y])[:, 0]:
        assert_allclose(f(sharded, y), expected, rtol=1e-12)
        assert f(sharded, y)[3] == pytest.approx(expected[3])
    assert_allclose(jax.vmap(sw.soft_dtw, (0, None))(sharded, y), expected, rtol=1e-12)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_map_over_one_axis_of_two_gives_each_device_its_share(rng, native_calls, axis_type):
    x, y = rng.normal(size=(8, 5, 1)), rng.normal(size=4)
    values = jax.shard_map(
        sw.soft_dtw, in_specs=(P("a"), SHARED), out_specs=P("a"), axis_names={"a"}
    )
    with jax.set_mesh(mesh_of(axis_type, a=2, b=2)):
        gradients = jax.jit(jax.grad(lambda x, y: values(x, y).sum(), (0, 1)))
        gx, gy = map(np.asarray, gradients(jax.device_put(x, P(("a", "b"))), y))
    reference.assert_gradient(gx, [reference.textbook(a, y).gx for a in x])
    reference.assert_gradient(gy, sum(reference.textbook(a, y).gy for a in x))
    assert [call.shape[0] for call in native_calls] == [4] * 4


def test_vmap_of_a_sharded_gamma(rng):
    x, y, gammas = rng.normal(size=(4, 5)), rng.normal(size=3), np.array([0.1, 0.5, 1, 2])
    each = jax.vmap(jax.grad(lambda x, gamma: sw.soft_dtw(x, y, gamma=gamma)))
    with jax.set_mesh(mesh_of(AxisType.Explicit)):
        got = jax.jit(each)(*jax.device_put((x, gammas), PAIRS))
    expected = [
        reference.textbook(a, y, gamma=gamma).gx for a, gamma in zip(x, gammas, strict=True)
    ]
    reference.assert_gradient(np.asarray(got), expected)


@pytest.mark.parametrize("way", ["shard_map", "pmap"])
def test_data_parallel_training_has_the_gradient_in_the_weights(rng, way):
    inputs, targets, weights = (
        rng.normal(size=(8, 3)),
        rng.normal(size=(8, 4, 1)),
        rng.normal(size=(3, 5)),
    )

    def loss(weights, inputs, targets):
        return sw.divergence((inputs @ weights)[..., None], targets).mean()

    if way == "pmap":
        step = lambda *args: jax.lax.pmean(jax.grad(loss)(*args), "pairs")  # noqa: E731
        mapped = jax.pmap(step, "pairs", in_axes=(None, 0, 0), devices=jax.devices("cpu"))
        got = mapped(weights, inputs.reshape(4, 2, 3), targets.reshape(4, 2, 4, 1))[0]
    else:
        step = jax.grad(lambda *args: jax.lax.pmean(loss(*args), "pairs"))
        mapped = jax.shard_map(
            step, mesh=mesh_of(), in_specs=(SHARED, PAIRS, PAIRS), out_specs=SHARED
        )
        got = jax.jit(mapped)(weights, inputs, targets)
    slopes = [
        reference.textbook_divergence(a, b).gx
        for a, b in zip(inputs @ weights, targets, strict=True)
    ]
    reference.assert_gradient(np.asarray(got), inputs.T @ np.array(slopes) / 8)
