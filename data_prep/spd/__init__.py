"""Sets of SPD matrices: simulated ones, and the user's own matrices or signals."""
