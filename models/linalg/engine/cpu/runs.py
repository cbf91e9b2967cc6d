"""Lets one routine serve both of the machine's layouts.

Small matrices lie *across* the lanes, so that each entry is a whole vector. A matrix that lies
*along* them has entries of a single lane, and its rows are padded to whole vectors. A run is the
entries of a row that one vector holds: one in the first layout, and a register's worth in the
second. A routine is right in both if it goes entry by entry, and fast in both if its inner loops
go run by run.
"""

from .compiler import inlined
from .memory import Matrix, full_matrix
from .vectors import VECTOR_BYTES, itemsize, lanes


@inlined
def span(x: Matrix) -> int:
    """The number of entries in a run."""
    return VECTOR_BYTES // (lanes(x) * itemsize(x))


@inlined
def run_count(x: Matrix, entries: int) -> int:
    """How many runs hold the first `entries` of a row."""
    return (entries + span(x) - 1) // span(x)


@inlined
def runs(x: Matrix) -> Matrix:
    """The view whose ``[i, k]`` is run k of row i. A lone column is stored in every lane."""
    return full_matrix(x, x.address, x.down, x.across * span(x))
