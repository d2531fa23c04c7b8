# The C++ library: its tests, sanitizers and linter. TESTS chooses tests by a part of their names.
.PHONY: test-native test-sanitize test-tsan test-clang test-neon test-baseline test-huge fuzz
.PHONY: test-pipeline native-tests lint-tidy

# $(call cmake_build,folder,settings) builds in build/<folder>.
define cmake_build
cmake -B build/$(1) -G Ninja --log-level=WARNING $(2)
cmake --build build/$(1) --parallel $(JOBS)
endef

# $(call run_tests,folder,settings,launcher) builds the library with its tests, and runs them.
define run_tests
$(call cmake_build,$(1),$(WITH_TESTS) $(2))
$(3) build/$(1)/native/tests/softwarp_tests $(TESTS)
endef

WITH_TESTS := -S . -DSOFTWARP_TESTS=ON -DSOFTWARP_WERROR=ON -DSOFTWARP_CUDA=OFF
CHECKED = -DCMAKE_BUILD_TYPE=Checked -DCMAKE_CXX_FLAGS="-O1 -g1 -fno-sanitize-recover=all $(1)"
INSTALLED = $(shell $(BIN)/python -m softwarp --cmake-dir)

native-tests: install
	$(call cmake_build,native,-S native/tests -Dsoftwarp_DIR=$(INSTALLED) -DCMAKE_CXX_FLAGS=-O1)

test-native: native-tests  ## The C++ tests, against the library that the package installed
	build/native/softwarp_tests $(TESTS)

test-baseline: native-tests  ## The same on a processor with only SSE2; needs qemu-user
	qemu-x86_64 -cpu Opteron_G1 build/native/softwarp_tests $(TESTS)

SANITIZERS := -fsanitize=address,undefined,float-cast-overflow

# UBSan's checks of pointers make a vector kernel four times as slow to compile. The scalar kernel
# is the same source and always has them, and every kernel has AddressSanitizer's.
VECTOR_FLAGS = $(if $(SOFTWARP_TEST_ALL),,-fno-sanitize=$(POINTER_CHECKS))
POINTER_CHECKS := null,alignment,vptr,object-size,pointer-overflow

SANITIZED = $(call CHECKED,$(SANITIZERS)) -DSOFTWARP_VECTOR_FLAGS=$(VECTOR_FLAGS) \
  -DSOFTWARP_NO_AVX512=$(if $(SOFTWARP_TEST_ALL),OFF,ON)

test-sanitize: $(VENV)/build.installed  ## Under AddressSanitizer and UBSan
	$(call run_tests,sanitize,$(SANITIZED),$(if $(SOFTWARP_TEST_ALL),,SOFTWARP_TEST_IN_TURN=1))

# An older ThreadSanitizer cannot start where addresses are widely randomised. Not every system
# lets a process turn that off.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
TSAN_LAUNCHER = TSAN_OPTIONS=halt_on_error=1 $(FIXED_ADDRESSES)

test-tsan: $(VENV)/build.installed  ## Under ThreadSanitizer
	$(call run_tests,tsan,$(call CHECKED,-fsanitize=thread),$(TSAN_LAUNCHER))

# What threads share, and how they take turns, is the same for every instruction set.
test-pipeline: TESTS = threads_that_share ends_the_call_and_its_threads
test-pipeline: $(VENV)/build.installed  ## The same, where threads share a pair or a sum
	$(call run_tests,pipeline,$(call CHECKED,-fsanitize=thread) -DSOFTWARP_SCALAR_ONLY=ON,$(TSAN_LAUNCHER))

test-clang: $(VENV)/build.installed  ## Built by Clang, as a shared library
	$(call run_tests,clang,-DCMAKE_CXX_COMPILER=clang++ -DBUILD_SHARED_LIBS=ON)

AARCH64 := -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++

test-neon: $(VENV)/build.installed  ## On AArch64; needs g++-aarch64-linux-gnu and qemu-user
	$(call run_tests,neon,$(AARCH64),qemu-aarch64 -L /usr/aarch64-linux-gnu)

FUZZ_SECONDS ?= 600
FUZZING := -DSOFTWARP_FUZZER=ON -DCMAKE_CXX_COMPILER=clang++ \
  $(call CHECKED,$(SANITIZERS) -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp)

fuzz: $(VENV)/build.installed  ## Fuzz the C API against the reference; needs Clang and libFuzzer
	cmake -B build/fuzz -G Ninja --log-level=WARNING $(WITH_TESTS) $(FUZZING)
	cmake --build build/fuzz --parallel $(JOBS) --target softwarp_fuzz
	mkdir -p build/fuzz/corpus
	build/fuzz/native/tests/softwarp_fuzz build/fuzz/corpus -artifact_prefix=build/fuzz/ \
	  -max_len=256 -len_control=0 -max_total_time=$(FUZZ_SECONDS)

test-huge: dev  ## An output of more than 2^31 elements, which needs 9 GB
	SOFTWARP_TEST_HUGE=1 $(BIN)/python -m pytest -q tests/core -k two_to_the_31

# CUDA sources are read as the emulation reads them, and NEON only where its headers are.
NO_NEON = $(if $(wildcard /usr/aarch64-linux-gnu/include),,%/neon.cpp)
TIDIED ?= $(filter-out $(NO_NEON),$(filter %.c %.cpp %.cu,$(NATIVE_CODE)))

lint-tidy: $(VENV)/dev.installed
	@$(MAKE) --no-print-directory --keep-going --jobs $(JOBS) --file make/tidy.mk $(TIDIED:%=tidy/%)
