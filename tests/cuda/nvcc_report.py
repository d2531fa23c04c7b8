"""Fails if nvcc warned of anything, or if a float32 kernel spills a register.

It reads the logs of the build that ``make install`` made. With --release it builds the kernels
for every architecture of a release, and reads those logs too.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import softwarp as sw

ROOT = Path(__file__).resolve().parents[2]
UNITS = "float32", "float64", "queue"
NOT_ASKED_FOR = "no nvcc for this platform was found", "SOFTWARP_CUDA was"
USAGE = re.compile(
    r"Compiling entry function '(\w+)' for '(\w+)'.*?"
    r"(\d+) bytes spill stores, (\d+) bytes spill loads.*?Used (\d+) registers",
    re.DOTALL,
)


class Kernel(NamedTuple):
    name: str
    architecture: str
    spilled_bytes: int
    registers: int


def kernels_in(log):
    return [
        Kernel(name, architecture, int(stores) + int(loads), int(registers))
        for name, architecture, stores, loads, registers in USAGE.findall(log)
    ]


def faults_in(unit, log):
    faults = [line for line in log.splitlines() if re.search(r"warning[ :]", line)]
    if unit != "float32":
        return faults
    kernels = kernels_in(log)
    if not kernels:
        faults.append("the log lists no kernel")
    return faults + [
        f"{kernel.name} spills {kernel.spilled_bytes} bytes on {kernel.architecture}"
        for kernel in kernels
        if kernel.spilled_bytes
    ]


def report(build):
    logs = {unit: (build / f"native/src/cuda/{unit}.log").read_text() for unit in UNITS}
    kernels = kernels_in(logs["float32"])
    for architecture in dict.fromkeys(kernel.architecture for kernel in kernels):
        registers = [kernel.registers for kernel in kernels if kernel.architecture == architecture]
        print(
            f"{architecture}: {len(registers)} float32 kernels, {max(registers)} registers at most"
        )
    if faults := [f"{unit}.cu: {fault}" for unit in UNITS for fault in faults_in(unit, logs[unit])]:
        sys.exit("\n".join(faults))
    print("no warnings, and no float32 kernel spills")


def build_release(build):
    settings = "-DSOFTWARP_CUDA=ON", "-DSOFTWARP_CUDA_ARCHITECTURES=release"
    subprocess.run(["cmake", "-S", ROOT, "-B", build, "-GNinja", *settings], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "softwarp_kernels"], check=True)
    return build


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--release", action="store_true", help="also a release's architectures")
    release = parser.parse_args().release
    info = sw.build_info()
    if not info["cuda_built"]:
        reason = info["cuda_unavailable_reason"]
        if not any(excuse in reason for excuse in NOT_ASKED_FOR):
            sys.exit(f"test-nvcc: {reason}")
        print(f"test-nvcc is skipped, as {reason}")
        return
    report(ROOT / "build/python")
    if release:
        report(build_release(ROOT / "build/nvcc"))


if __name__ == "__main__":
    main()
