# The CUDA back end, which adds its sources to the softwarp target.
