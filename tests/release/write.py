"""Writes the folder of a release, with that release installed. From tests/:

    python -m release.write

It refuses to touch a folder that exists.
"""

import functools
import importlib
import inspect
import io
import json
import pickle
import re
import shutil
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import torch

import softwarp as sw
import softwarp.estimators
import softwarp.keras
from release import (
    test_cython,
    test_estimators,
    test_keras,
    test_options,
    test_programs,
    test_tensorflow,
    test_torch,
)
from release.record import FILES, VERSION, wave

MODULES = "", ".bands", ".estimators", ".gradcheck", ".keras", ".plot", ".torch"


def write_numbers(subject, results):
    lines = []
    for name, result in results.items():
        array = np.asarray(result)
        dtype = "str" if array.dtype.kind == "U" else array.dtype.name
        lines.append(f"{json.dumps(name)}: {json.dumps([dtype, array.tolist()])}")
    (FILES / "numbers" / f"{subject}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_archive(name, members):
    """Compressed, and without dates."""
    with zipfile.ZipFile(FILES / name, "w") as archive:
        for member, data in members.items():
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)


def members_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def renumbered(pattern, text):
    """Replace the addresses that a pattern matches with 1, 2, and so on."""
    numbers = {}
    return re.sub(pattern, lambda m: b"%d" % numbers.setdefault(m[0], len(numbers) + 1), text)


def write_estimators():
    for name, parameters in test_estimators.PARAMETERS.items():
        model = getattr(sw.estimators, name)(**parameters)
        model.fit(test_estimators.SERIES, test_estimators.LABELS)
        (FILES / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
        write_numbers(name, test_estimators.results(name))


def write_losses():
    losses = {name: test_torch.new_loss(name, 0.3, 0.25) for name in test_torch.LOSSES}
    torch.save({name: loss.state_dict() for name, loss in losses.items()}, FILES / "state_dicts.pt")
    for name, loss in losses.items():
        torch.save(loss, FILES / f"loss_{name}.pt")
        write_numbers(f"loss_{name}", test_torch.loss_results(name, loss))


class Program(torch.nn.Module):
    """A call wants the gradient of each input that is not detached."""

    def forward(self, x, y, cost, gamma, warp_penalty, directions, ranges, x_lengths, y_lengths):
        scalars = {"gamma": gamma, "warp_penalty": warp_penalty}
        lengths = {"x_lengths": x_lengths, "y_lengths": y_lengths}
        a, b = x.detach(), y.detach()
        _, (gx, gy) = sw.divergence_value_and_grad(x, y, gamma=0.5)
        derivative = functools.partial(sw.derivative_from_cost, cost, gamma=gamma)
        return {
            "gamma alone": sw.soft_dtw(a, b, gamma=gamma, band=ranges),
            "penalty alone": sw.soft_dtw(a, b, warp_penalty=warp_penalty, metric="euclidean"),
            "x alone": sw.soft_dtw(x, b, metric="manhattan", x_lengths=x_lengths, threads=1),
            "y alone": sw.soft_dtw(a, y, metric="cosine", y_lengths=y_lengths),
            "hard": sw.soft_dtw(x, y, gamma=0, band=0),
            "float32": sw.soft_dtw(x.float(), y.float()),
            "divergence": sw.divergence(x, y, band=1, **scalars, **lengths),
            "gx": gx,
            "gy": gy,
            "alignment": sw.alignment(x, y, metric="euclidean", band=2, **scalars),
            "from cost": sw.soft_dtw_from_cost(cost, **scalars, **lengths),
            "first derivative": sw.alignment_from_cost(cost, band=ranges, **scalars),
            "second derivative": derivative(directions[0]),
            "fifth derivative": derivative(*directions.unbind()),
        }


def write_program():
    batch, n, m = map(torch.export.Dim, ("batch", "n", "m"))
    fixed = torch.export.Dim.STATIC
    axes = [(batch, n, fixed), (batch, m, fixed), (batch, n, m), None, None, (fixed, batch, n, m)]
    axes += [(n, fixed), (batch,), (batch,)]
    inputs = tuple(test_torch.program_inputs(3, 6, 7).values())
    program = torch.export.export(Program(), inputs, dynamic_shapes=axes)
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, file := io.BytesIO())
    members = members_of(file)
    graph = "archive/models/model.json"
    members[graph] = renumbered(rb'(?<=graph_id\\": )\d+', members[graph])
    write_archive("program.pt2", members)
    write_numbers("program", test_torch.program_results())
    for name in test_torch.ALL_WANTED:
        write_numbers(f"operator_{name}", test_torch.slot_results(name))


def write_keras(scratch):
    for name, settings in test_keras.SETTINGS.items():
        keras.utils.set_random_seed(0)
        masking = [keras.layers.Masking()] if name == "masked" else []
        model = keras.Sequential([keras.Input((5, 3)), *masking, keras.layers.Dense(2)])
        model.set_weights([wave(5, 3, 2), wave(6, 2)])
        loss = sw.keras.SoftDTWLoss(**settings)
        model.compile(keras.optimizers.SGD(0.05, momentum=0.5), loss, jit_compile=False)
        model.fit(*test_keras.batch(), epochs=2, shuffle=False, verbose=0)
        model.save(scratch / "model.keras")
        members = members_of(scratch / "model.keras")
        members["metadata.json"] = re.sub(rb', "date_saved": ".*?"', b"", members["metadata.json"])
        members["config.json"] = renumbered(rb'(?<=shared_object_id": )\d+', members["config.json"])
        write_archive(f"{name}.keras", members)
        write_numbers(f"keras_{name}", test_keras.results(name))


def write_saved_model(scratch):
    model = tf.Module()
    model.gamma = tf.Variable(0.6, dtype=tf.float64)
    series = tf.TensorSpec((None, None, 2), tf.float64)
    model.loss = tf.function(
        lambda x, y, x_lengths: test_tensorflow.loss(x, y, x_lengths, model.gamma),
        input_signature=[series, series, tf.TensorSpec((None,), tf.int32)],
        autograph=False,
    )
    folder = scratch / "saved"
    tf.saved_model.save(model, str(folder), signatures=model.loss)
    (folder / "fingerprint.pb").unlink()  # it is optional, and holds a random number
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    write_archive("saved_model.zip", {str(f.relative_to(folder)): f.read_bytes() for f in files})
    loaded = test_tensorflow.load(scratch / "loaded")
    write_numbers("saved_model", test_tensorflow.results(loaded.loss, loaded.gamma))


def parameters_of(function):
    return [
        each.replace(
            annotation=each.empty,
            default=... if repr(each.default) == "<factory>" else each.default,
        )
        for each in inspect.signature(function).parameters.values()
        if not each.name.startswith("_")
    ]


def public_callables():
    for suffix in MODULES:
        module = importlib.import_module(f"softwarp{suffix}")
        for name in module.__all__:
            member = getattr(module, name)
            if callable(member):
                yield f"{module.__name__}:{name}", member
            for key, method in vars(member).items() if inspect.isclass(member) else ():
                own = inspect.isfunction(method) and method.__module__.startswith("softwarp")
                if own and (key == "__call__" or not key.startswith("_")):
                    yield f"{module.__name__}:{name}.{key}", method


def write_interfaces(scratch):
    lines = [f"{name}{inspect.Signature(parameters_of(f))}\n" for name, f in public_callables()]
    (FILES / "signatures.txt").write_text("".join(lines).replace("=Ellipsis", "=..."))
    (FILES / "capsules.json").write_text(json.dumps(test_cython.signatures(), indent=0) + "\n")
    shutil.copyfile(test_cython.PXD, FILES / test_cython.PXD.name)
    write_numbers("functions", test_options.results())
    write_numbers("c", test_programs.c_results(scratch))


def main():
    if sw.__version__ != VERSION or FILES.exists():
        raise SystemExit(f"this needs softwarp {VERSION}, and no folder {FILES}")
    (FILES / "numbers").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_interfaces(Path(scratch))
        write_estimators()
        write_losses()
        write_program()
        write_keras(Path(scratch))
        write_saved_model(Path(scratch))


if __name__ == "__main__":
    main()
