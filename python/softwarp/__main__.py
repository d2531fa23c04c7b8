"""``python -m softwarp``."""

import argparse
from collections.abc import Sequence

from softwarp._core.library import cmake_dir
from softwarp._selfcheck import table
from softwarp._selfcheck.backends import LIBRARIES


def _main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m softwarp")
    parser.add_argument(
        "--cmake-dir", action="store_true", help="print the folder for find_package(softwarp)"
    )
    check = parser.add_subparsers(dest="command").add_parser(
        "check", help="check the gradients of each back end and framework on this machine"
    )
    check.add_argument(
        "libraries", nargs="*", help=f"any of {', '.join(LIBRARIES)}; by default, those installed"
    )
    options = parser.parse_args(arguments)
    if options.cmake_dir:
        print(cmake_dir())
        return 0
    if options.command is None:
        parser.error("give a command, or --cmake-dir")
    for name in options.libraries:
        if name not in LIBRARIES:
            check.error(f"there is no library {name!r}; choose from {', '.join(LIBRARIES)}")
    return 0 if table.run(options.libraries) else 1


if __name__ == "__main__":
    raise SystemExit(_main())
