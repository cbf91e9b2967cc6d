"""Runs a function of many small formulas, loops included, as one native call each way.

On a small batch most of the time is Python's. So the function and its backward pass run once for
each set of shapes while `recorder` turns all that they do into a `tape`, and later calls only play
that. This is to the CPU what a CUDA graph is to a card.
"""

from .call import is_packaged, replayed

__all__ = ["is_packaged", "replayed"]
