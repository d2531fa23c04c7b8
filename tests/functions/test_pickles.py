"""A pickle of release 0.1.0 names the private module that each function then lived in."""

import subprocess
import sys

import pytest

MODULES = {
    "_series": "soft_dtw",
    "_costs": "soft_dtw_from_cost",
    "_softmin": "softmin",
    "_alignment_losses": "dilate",
    "_info": "build_info",
    "_embedding": "get_include",
    "_tools.cdist": "cdist",
    "_tools.barycenter": "barycenter",
}


@pytest.mark.parametrize(("module", "name"), MODULES.items())
def test_a_stored_function_opens_in_a_new_process(module, name, tmp_path):
    stored = f"csoftwarp.{module}\n{name}\n.".encode()
    code = (
        f"import pickle; f = pickle.loads({stored}); import softwarp; print(f is softwarp.{name})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "True\n"
    )
