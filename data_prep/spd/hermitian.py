"""Complex Hermitian matrices, such as cross-spectra, as real symmetric ones of twice the size."""

import numpy as np

NOT_HERMITIAN = (
    "is not Hermitian: mirror it with the conjugate if one triangle is empty, use (X + Xᴴ) / 2 if "
    "both are filled, or set data.holds=signals if it is channels by time"
)


def real_embedding(matrices: np.ndarray) -> np.ndarray:
    """A + iB as [[A, -B], [B, A]].

    It keeps sums, products and inverses, and has each eigenvalue twice. So affine-invariant and
    log-Euclidean means are the embedded ones, and distances grow by √2.
    """
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])


def embedded_order(order: list[int], channels: int) -> list[int]:
    """The rows of an embedding that belong to these rows of a matrix with so many `channels`."""
    return order + [channels + row for row in order]
