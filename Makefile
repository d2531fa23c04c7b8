# Everything installs into a virtual environment, and builds under build/.
PYTHON ?= python3
VENV ?= .venv
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)

.PHONY: demo test test-all test-python bench pictures lint lint-python lint-format format install dev clean

demo: $(VENV)/demo.installed install  ## Fit a real series, draw its alignment, check the gradients
	$(BIN)/python examples/demo.py
	$(BIN)/python -m softwarp check

test: dev test-native test-python test-cuda  ## All tests, with a seeded sample of each large matrix

test-all: export SOFTWARP_TEST_ALL = 1
test-all: test  ## The same, with every case

test-python: dev
	$(BIN)/python -m pytest -q -n $(JOBS) --dist worksteal

bench: dev  ## Speed beside the peers
	$(BIN)/python bench/speed.py

pictures: dev  ## Draw those of the README and the recipes again
	cd docs && python ../examples/demo.py
	cd docs && sed -n '/^```python/,/^```/{/^```/!p}' recipes.md | python -

lint: lint-python lint-format lint-tidy

lint-python: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

NATIVE_CODE = $(shell find native examples bench tests -type f -regex '.*\.\(h\|c\|cpp\|cu\|cuh\)')

lint-format: $(VENV)/dev.installed
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE_CODE)

format: $(VENV)/dev.installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(NATIVE_CODE)

dev: $(VENV)/dev.installed install

# The build imports any installed softwarp for its CMake prefix, and a stale one may not import.
install: $(VENV)/build.installed  ## An editable install, rebuilt as far as the sources changed
	@$(BIN)/python -m pip uninstall --quiet --quiet --yes softwarp
	$(BIN)/python -m pip install --quiet --no-build-isolation --no-deps --editable . \
	  -Cbuild-dir=build/python $(INSTALL_SETTINGS)

$(VENV)/%.installed: $(wildcard requirements/*.txt) | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --requirement requirements/$*.txt
	@touch $@

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

clean:
	rm -rf build dist

include make/native.mk make/cuda.mk

.NOTPARALLEL:
