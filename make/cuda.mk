# The CUDA back end.
.PHONY: test-cuda
