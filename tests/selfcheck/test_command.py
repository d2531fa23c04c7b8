import subprocess
import sys

import pytest

import softwarp as sw
from softwarp.__main__ import _main
from softwarp._selfcheck.backends import LIBRARIES


def test_check_passes_for_every_library_that_is_installed(tmp_path):
    command = [sys.executable, "-m", "softwarp", "check"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in done.stdout.splitlines()[2:]]
    expected = {("numpy", isa) for isa in sw.build_info()["available_isas"]}
    expected |= {("torch", "cpu"), ("jax", "cpu"), ("jax", "sharded")}
    expected |= {("tensorflow", "cpu"), ("tensorflow", "xla")}
    assert {tuple(row[:2]) for row in rows if row[-1] == "pass"} >= expected


def test_check_fails_and_names_a_wrong_gradient(monkeypatch, capsys):
    right = sw.alignment_from_cost
    monkeypatch.setattr(sw, "alignment_from_cost", lambda *a, **k: 2 * right(*a, **k))
    monkeypatch.setitem(LIBRARIES, "numpy", lambda every=LIBRARIES["numpy"]: [*every()][:1])
    assert _main(["check", "numpy"]) == 1
    printed = capsys.readouterr().out
    assert "numpy scalar, float64, soft_dtw_from_cost" in printed
    assert "twice the measured value" in printed


def test_check_fails_where_a_shard_is_lost(monkeypatch, capsys):
    import jax

    def wrong(x, y, right=sw.soft_dtw, **options):
        first = jax.lax.axis_index("pairs") == 0
        return right(x, jax.numpy.where(first, y, jax.lax.stop_gradient(y)), **options)

    monkeypatch.setattr(sw, "soft_dtw", wrong)
    monkeypatch.setitem(LIBRARIES, "jax", lambda every=LIBRARIES["jax"]: [*every()][-1:])
    assert _main(["check", "jax"]) == 1
    assert "jax sharded, float64, soft_dtw" in capsys.readouterr().out


def test_check_fails_on_an_error(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jax", None)
    assert _main(["check", "jax"]) == 1
    assert "ModuleNotFoundError" in capsys.readouterr().out


def test_an_unknown_library_is_refused(capsys):
    with pytest.raises(SystemExit):
        _main(["check", "tourch"])
    assert "no library 'tourch'" in capsys.readouterr().err
