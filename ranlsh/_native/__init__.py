"""What kernels are built from, and all that leans on the internals of Numba."""
