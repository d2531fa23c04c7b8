"""JAX programs that outlive their process: in the compilation cache, and exported."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax import P, export
from numpy.testing import assert_allclose

import reference
import softwarp as sw
from adapters.problems import A, B


def python(code, *arguments, **variables):
    command, environment = (
        [sys.executable, "-c", code, *map(str, arguments)],
        os.environ | variables,
    )
    return subprocess.check_output(command, text=True, env=environment).splitlines()


STEP = """
import jax, numpy as np, softwarp as sw
hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
x = np.float32([[1, 2, 2, 3]] * 4)[..., None]
step = jax.jit(jax.grad(lambda x: sw.soft_dtw(x, np.float32([1, 2, 3, 4])).sum()))
for place in None, jax.NamedSharding(jax.make_mesh((4,), ("pairs",)), jax.P("pairs")):
    placed = jax.device_put(x, place)
    hits.clear()
    print(np.asarray(step(placed))[3, 3, 0], sum(hits))
"""


def test_a_second_process_takes_its_steps_from_the_cache_sharded_or_not(tmp_path):
    cache = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    slope = float(reference.textbook(A, B).gx[3])
    for hits in 0, 1:
        printed = [line.split() for line in python(STEP, **cache)]
        assert_allclose(np.float64(printed), [[slope, hits]] * 2, rtol=1e-5)


LOAD = """
import pathlib, sys
import {}
import jax, numpy as np
from jax import export
x = np.float32([[1, 2, 2, 3]] * 4)[..., None]
for path in sys.argv[1:]:
    program = export.deserialize(bytearray(pathlib.Path(path).read_bytes()))
    mesh = jax.sharding.Mesh(jax.devices()[: program.nr_devices], ("pairs",))
    placed = jax.device_put(x, jax.NamedSharding(mesh, jax.P("pairs")))
    print(np.asarray(jax.jit(jax.grad(program.call))(placed))[3, 3, 0])
"""


@pytest.mark.parametrize("imports", ["softwarp", "jax; jax.devices(); import softwarp"])
def test_exported_programs_load_and_differentiate_in_a_new_process(tmp_path, imports):
    loss = jax.jit(lambda x: sw.soft_dtw(x, np.float32(B)).sum())
    spread = jax.NamedSharding(jax.sharding.Mesh(jax.devices("cpu"), ("pairs",)), P("pairs"))
    types = {
        "static": jax.ShapeDtypeStruct((4, 4, 1), np.float32),
        "any size": jax.ShapeDtypeStruct(export.symbolic_shape("b, n, 1"), np.float32),
        "sharded": jax.ShapeDtypeStruct((4, 4, 1), np.float32, sharding=spread),
    }
    for name, kind in types.items():
        program = export.export(loss, platforms=["cpu", "cuda"])(kind)
        assert "softwarp_v1" in program.mlir_module()
        assert "with_workspace" not in program.mlir_module()
        (tmp_path / name).write_bytes(program.serialize(vjp_order=1))
    printed = python(LOAD.format(imports), *[tmp_path / name for name in types])
    assert_allclose(np.float64(printed), [float(reference.textbook(A, B).gx[3])] * 3, rtol=1e-5)


def version_1(shapes, *arrays, **attributes):
    """A call as stored programs hold it. When a test of it fails, mend the change."""
    types = [jax.ShapeDtypeStruct(shape, np.float32) for shape in shapes]
    call = jax.ffi.ffi_call("softwarp_v1", types)
    return call(*arrays, caller="stored", **attributes)


def test_version_1_of_the_custom_call_keeps_its_meaning():
    x, y = np.float32([A, B])[:, None, :, None], np.float32([B, A])[..., None]
    values, gx = version_1(
        [(2, 2), (2, 1, 4, 1)],
        *(x, y, np.float32(2), np.float32(0.5), np.int32([4, 3])),
        operation="soft_dtw",
        operands="x y weights gamma y_lengths",
        results="values grad_x",
        metric="manhattan",
        warp_penalty=np.float64(0.25),
        band=np.int64(2),
        threads=np.int64(1),
        workspace_limit=np.int64(0),
        triangle="0 1",
        if_nan_in_x="unseen",
    )
    options = {"gamma": 0.5, "metric": "manhattan", "warp_penalty": 0.25, "band": 2}
    ab, aa, ba = (reference.textbook(*pair, **options) for pair in [(A, B), (A, A[:3]), (B, A[:3])])
    assert_allclose(values, np.float64([[ab.value, aa.value], [0, ba.value]]), atol=1e-5)
    assert_allclose(gx[:, 0, :, 0], 2 * np.float64([ab.gx + aa.gx, ba.gx]), atol=1e-5)


def test_version_1_of_a_shard_keeps_its_meaning():
    x, copies = np.float32([A, A])[..., None], np.float32([B, A])[..., None]
    values, gy = version_1(
        [(2, 1), (2, 4, 1)],
        *(x, copies, np.ones((2, 1), np.float32), np.float32([[1], [9]]), np.int32([[3], [4]])),
        *(np.int32([[4], [0]]), np.int32([[1, 4], [1, 4]])),
        operation="soft_dtw",
        operands="x:. y:c weights:.- gamma:-- places:. x_lengths:.- x_lengths_extremes:-",
        results="values:.- grad_y:c",
        whole_batch="3",
    )
    expected = reference.textbook(A, B)
    assert_allclose(values[:, 0], np.float64([expected.value, 0]), atol=1e-5)
    assert_allclose(gy[..., 0], np.float64([expected.gy, [0] * 4]), atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"operation": "bend"}, "stored: the library has no operation bend"),
        ({"turns": "new"}, "stored: the library cannot take turns here"),
        ({"moves": "1 2"}, "stored: moves must have 6 numbers, got 2"),
        ({"operands": "x"}, "stored: the custom call has 2 arrays for the names x"),
        ({"gamma": np.float32(1)}, "stored: the attribute gamma is neither an int64 nor a float64"),
    ],
)
def test_a_program_of_a_later_release_is_refused_and_not_misread(change, message):
    attributes = {"operation": "soft_dtw", "operands": "x y", "results": "values"} | change
    with pytest.raises(Exception, match=message):
        version_1([()], *np.float32([A, B])[..., None], **attributes)[0].block_until_ready()
