"""From plain Python functions to machine code. Only `compiler` and what it imports need Numba."""
