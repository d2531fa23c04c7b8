# clang-tidy on one file, as the target tidy/<file>. lint-tidy runs these side by side.
PYTHON_HEADERS := $(patsubst -I%,-isystem%,$(shell python -m pybind11 --includes))
FLAGS = -xc++ -std=c++17 -Inative -Inative/src -Inative/tests/cuda $(PYTHON_HEADERS)

tidy/%.c: FLAGS = -std=c99
tidy/%/module.cpp: FLAGS += '-DSOFTWARP_VERSION=""'
tidy/%/absent.cpp: FLAGS += '-DSOFTWARP_CUDA_ABSENCE=""'
tidy/%/avx2.cpp: FLAGS += --target=x86_64-linux-gnu -mavx2 -mfma
tidy/%/avx512.cpp tidy/%/avx512_half.cpp: \
  FLAGS += --target=x86_64-linux-gnu -mavx512f -mavx512dq -mavx512vl -mfma
tidy/%/neon.cpp: FLAGS += --target=aarch64-linux-gnu

tidy/%:
	@clang-tidy --quiet $* -- -Inative/include $(FLAGS)
