"""The CPU backend: a Numba machine that holds one matrix in each lane of a vector register."""
