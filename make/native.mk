# The C++ library: its tests, sanitizers and linter.
.PHONY: test-native lint-tidy
