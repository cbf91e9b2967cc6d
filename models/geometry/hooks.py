"""What the layers ask of a manifold."""

from abc import abstractmethod

from torch import Tensor

from .means import Estimator, MeanHooks, Pool


class LayerHooks(MeanHooks):
    """Defaults that work on any `Geometry`. A manifold overrides them for speed or accuracy."""

    @abstractmethod
    def estimator(self, name: str) -> Estimator:
        """The mean of that name."""

    def exp_origin(self, u: Tensor) -> Tensor:
        """`expmap` at the origin."""
        return self.expmap(self.origin(u.dtype, u.device), u)

    def log_origin(self, x: Tensor) -> Tensor:
        """`logmap` at the origin."""
        return self.logmap(self.origin(x.dtype, x.device), x)

    def rescale(self, u: Tensor, factors: Tensor) -> Tensor:
        """Multiplies the coordinates of a tangent at the origin by `factors`, ``(..., dim or 1)``.

        A compact manifold stops the result short of the cut locus.
        """
        return self.from_coordinates(self.to_coordinates(u) * factors)

    def affine(self, x: Tensor, mean: Tensor, factors: Tensor, shift: Tensor | None) -> Tensor:
        """Lines 3 to 5 of Algorithms 1 and 3: centre, scale, shift. Overrides only fuse it."""
        u = self.rescale(self.log_origin(self.translate(x, mean, None)), factors)
        return self.translate(self.exp_origin(u), None, shift)

    def relu(self, x: Tensor) -> Tensor:
        """Zeroes the negative coordinates of `log_origin`."""
        return self.exp_origin(
            self.from_coordinates(self.to_coordinates(self.log_origin(x)).relu())
        )

    def convolve(self, x: Tensor, windows: Tensor, weights: Tensor, method: str) -> Tensor:
        """Weighted means ``(N, O, P, *point)`` of `x`, ``(N, R, *point)``.

        Args:
            x: Each sample's points.
            windows: ``(P, K)`` indices into them.
            weights: ``(O, K)``, each row summing to one.
            method: The name of an `estimator`.
        """
        return LayerHooks.convolve_each(self, x, windows, weights.unsqueeze(1), method)

    def convolve_each(self, x: Tensor, windows: Tensor, weights: Tensor, method: str) -> Tensor:
        """`convolve`, with `weights` ``(O, P, K)`` for each window."""
        pool = Pool(weights, self.set_axis, uniform=False)
        return self.estimator(method)(self, self.gathered(x, windows), pool).squeeze(3)

    def gathered(self, x: Tensor, windows: Tensor) -> Tensor:
        """The points of each window of `convolve`, ``(N, 1, P, K, *point)``."""
        return x.index_select(1, windows.flatten()).unflatten(1, (1, *windows.shape))
