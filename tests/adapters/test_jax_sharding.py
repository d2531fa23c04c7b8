"""Every differentiable function on four devices, against the same on one."""

import contextlib
import functools
import itertools
import math
import re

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
from softwarp._adapters.jax import JAX
from softwarp._core import DEFAULTS, Call
from softwarp._operations import SOFT_DTW

pytestmark = pytest.mark.usefixtures("jax_in_float64")

PAIRS, SHARED = P("pairs"), P()


def mesh_of(axis_type=AxisType.Auto, **axes):
    axes = axes or {"pairs": 4}
    return jax.make_mesh(
        (*axes.values(),), (*axes,), (axis_type,) * len(axes), devices=jax.devices("cpu")
    )


def pairs_per_device(program):
    """Of each custom call in a compiled program, from the shape of its values."""
    shapes = re.findall(r"= \(?f64\[([\d,]*)\].*custom_call_target=\"softwarp", program.as_text())
    return [math.prod(map(int, shape.split(","))) for shape in shapes]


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
        "warp",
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


def test_a_sharded_array_needs_no_mesh_to_be_set_and_gives_a_whole_result_outside_jit(rng):
    x, y = rng.normal(size=(8, 5, 1)), rng.normal(size=4)
    sharded = jax.device_put(x, jax.NamedSharding(mesh_of(AxisType.Explicit), PAIRS))
    expected = [float(reference.textbook(a, y).value) for a in x]
    for f in sw.soft_dtw, jax.jit(sw.soft_dtw), lambda x, y: sw.cdist(x, [y])[:, 0]:
        assert_allclose(f(sharded, y), expected, rtol=1e-12)
        assert [shard.data.shape for shard in jax.jit(f)(sharded, y).addressable_shards] == [
            (2,)
        ] * 4
    assert sw.soft_dtw(sharded, y)[3] == pytest.approx(expected[3])
    assert_allclose(jax.vmap(sw.soft_dtw, (0, None))(sharded, y), expected, rtol=1e-12)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_map_over_one_axis_of_two_gives_each_device_its_share(rng, axis_type):
    x, y = rng.normal(size=(8, 5, 1)), rng.normal(size=4)
    values = jax.shard_map(
        sw.soft_dtw, in_specs=(P("a"), SHARED), out_specs=P("a"), axis_names={"a"}
    )
    with jax.set_mesh(mesh_of(axis_type, a=2, b=2)):
        gradients = jax.jit(jax.grad(lambda x, y: values(x, y).sum(), (0, 1)))
        program = gradients.lower(placed := jax.device_put(x, P(("a", "b"))), y).compile()
        gx, gy = map(np.asarray, program(placed, y))
    reference.assert_gradient(gx, [reference.textbook(a, y).gx for a in x])
    reference.assert_gradient(gy, sum(reference.textbook(a, y).gy for a in x))
    assert pairs_per_device(program) == [2]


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


SHARDED_STEPS = {
    "pairs": (lambda x, y, n: sw.divergence(x, y, x_lengths=n), PAIRS, 2),
    "costs": (lambda x, y, n: sw.soft_dtw_from_cost(costs(x, y), band=2), PAIRS, 2),
    "dilate": (lambda x, y, n: sw.dilate(x, y, gamma=x.mean() ** 2), PAIRS, 2),
    "a template": (lambda x, y, n: sw.soft_dtw(x, y[0], x_lengths=n), SHARED, 2),
    "a summed template": (lambda x, y, n: sw.soft_dtw(x, y[0], x_lengths=n), SHARED, 2),
    "all pairs": (lambda x, y, n: sw.cdist(x, y, x_lengths=n), SHARED, 16),
    "all pairs, summed": (lambda x, y, n: sw.cdist(x, y, divergence=True), SHARED, 16),
}


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("name", SHARDED_STEPS)
def test_under_jit_each_device_computes_its_own_pairs_and_nothing_is_gathered(rng, name, axis_type):
    f, y_spec, pairs = SHARDED_STEPS[name]
    arrays = *rng.normal(size=(2, 8, 4, 2)), rng.integers(1, 5, 8)
    step = jax.value_and_grad(lambda *arrays: jnp.sin(f(*arrays)).sum(), (0, 1))
    expected = jax.tree.leaves(step(*map(jnp.asarray, arrays)))
    with jax.set_mesh(mesh_of(axis_type)):
        placed = jax.device_put(arrays, (PAIRS, y_spec, PAIRS))
        program = jax.jit(step).lower(*placed).compile()
        got = jax.tree.leaves(program(*placed))
    for result, wanted in zip(got, expected, strict=True):
        assert_allclose(result, wanted, rtol=1e-11, atol=1e-13, equal_nan=False)
    assert set(pairs_per_device(program)) == {pairs}
    assert not re.findall("all-gather|all-to-all|collective-permute", program.as_text())


@pytest.mark.parametrize("route", ["kept", "summed"])
@pytest.mark.parametrize(("rows", "columns"), [(5, 3), (3, 5), (2, 2)])
@pytest.mark.parametrize("specs", [(("a", "b"), None), ("a", "b")], ids=["rows", "both"])
def test_the_padding_of_uneven_shards_is_never_read(rng, specs, rows, columns, route):
    x, y = rng.normal(size=(rows, 4, 1)), rng.normal(size=(columns, 4, 1))

    def total(x, y, n):
        values = sw.cdist(x, y, x_lengths=n[:rows], y_lengths=n[:columns])
        return jax.lax.with_sharding_constraint(values, P(*specs)).sum()

    with jax.set_mesh(mesh_of(a=2, b=2)):
        program = jax.jit(jax.grad(total, (0, 1))).lower(x, y, np.full(5, 4)).compile()
        got = program(x, y, np.full(5, 4))
    for gradient, expected in zip(got, all_pairs_gradients(x, y), strict=True):
        reference.assert_gradient(np.asarray(gradient), expected)


@pytest.mark.parametrize("spec", [P(("a", "b")), P("a", "b"), P(None, ("a", "b"))], ids=str)
@pytest.mark.parametrize("triangle", [(), (0, 0, 3, 3, 4)])
def test_each_shard_skips_its_own_part_of_a_triangle(rng, spec, triangle):
    x, y = rng.normal(size=(5, 1, 3, 1)), rng.normal(size=(6, 4, 1))

    def values(x, y):
        call = Call(SOFT_DTW, {"x": x, "y": y}, {"caller": "cdist", **DEFAULTS}, triangle=triangle)
        found = JAX.run(call)["values"]
        return jax.lax.with_sharding_constraint(found, spec)

    with jax.set_mesh(mesh_of(a=2, b=2)):
        program = jax.jit(values).lower(x, y).compile()
        got = program(x, y)
    kept = np.arange(6) >= np.array(triangle or range(5))[:, None]
    assert_allclose(got, np.where(kept, sw.soft_dtw(x, y), 0), rtol=1e-14)
    assert pairs_per_device(program)[0] <= 12


@pytest.mark.parametrize(
    ("pairs", "option", "message"),
    [
        (8, {"x_lengths": [4] * 7 + [0]}, "x_lengths holds 0, and must be from 1 to 4"),
        (5, {"y_lengths": [3, 3, 4, 3, 3]}, "y_lengths holds 4, and must be from 1 to 3"),
        (2, {"y_lengths": 9}, "y_lengths holds 9, and must be from 1 to 3"),
        (2, {"band": [[0, 3], [0, 2], [0, 3], [0, 3]]}, r"band\[1\] is \[0, 2\), which decreases"),
    ],
)
@pytest.mark.parametrize(
    "function",
    [sw.soft_dtw, lambda x, y, **o: sw.soft_dtw_from_cost(costs(x, y), **o)],
    ids=["series", "costs"],
)
def test_a_bad_index_raises_on_every_device_so_that_none_waits(function, pairs, option, message):
    @jax.jit
    def total(x, option):
        x = jax.lax.with_sharding_constraint(x, PAIRS)
        return function(x, x[0, :3], **option).sum()

    with jax.set_mesh(mesh_of()), pytest.raises(Exception, match=message):
        float(total(np.ones((pairs, 4, 2)), {k: np.array(a) for k, a in option.items()}))


def test_without_the_handler_a_bad_length_in_a_sharded_batch_gives_nan(native_calls):
    x, lengths = np.ones((4, 4, 1)), np.array([4, 4, 4, 3])
    total = jax.jit(lambda x, n: sw.soft_dtw(x, x, gamma=0, x_lengths=n).sum())
    with jax.set_mesh(mesh_of()):
        assert total(*jax.device_put((x, lengths), PAIRS)) == 0
        assert np.isnan(total(*jax.device_put((x, lengths + 1), PAIRS)))
    assert len(native_calls) == 1
