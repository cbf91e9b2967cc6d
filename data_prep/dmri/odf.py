"""Square-root ODFs from DIPY's SHORE and CSA models, applied as matrix products."""

from abc import abstractmethod
from functools import cache

import numpy as np
from dipy.core.sphere import Sphere
from dipy.data import default_sphere, get_sphere
from dipy.reconst.shm import CsaOdfModel, real_sh_descoteaux
from dipy.reconst.shore import ShoreModel, l_shore, n_shore, shore_matrix, shore_matrix_odf

from manifoldnorm.errors import UserError

from ..text import first_few
from .fit import SignalFit
from .gradients import Gradients
from .settings import DIRECTIONS, Preprocessing

_LOWEST_ORDER = 4  # order 2 says no more than a tensor, so it is used only when asked for
_SAME_DIRECTION = np.cos(np.radians(3))  # motion correction turns a repeated vector a little


def odf_fit(gradients: Gradients, settings: Preprocessing) -> "OdfFit":
    """The model that `settings` choose for a gradient table."""
    everything = np.ones(len(gradients.bvals), bool)
    volumes = gradients.shell(settings.shell) if settings.shell else everything
    shells = list(gradients[volumes].shells())
    if settings.model == "csa" and len(shells) > 1:
        raise UserError(
            f"CSA needs one shell, and there are {len(shells)} (b = {first_few(shells)}); "
            "choose one with the shell setting, or use SHORE"
        )
    model = Shore if settings.model == "shore" or len(shells) > 1 else Csa
    return model(gradients, volumes, settings)


@cache
def odf_sphere(name: str) -> Sphere:
    """The 362 directions that a `sphere` setting names."""
    return default_sphere if name == "hemisphere" else get_sphere(name=name)


class OdfFit(SignalFit):
    """Samples an ODF, clips it at zero, divides it by its sum and takes the root."""

    origin = np.full(DIRECTIONS, DIRECTIONS**-0.5, np.float32)
    name: str
    default_order: int

    def __init__(self, gradients: Gradients, volumes: np.ndarray, settings: Preprocessing) -> None:
        super().__init__(gradients, volumes)
        self._sphere = settings.sphere
        self._order = self._supported_order(settings.order)
        self.notes |= {"model": self.name, "order": self._order}
        if settings.order is None and self._order < self.default_order:
            self.notes["order_lowered_from"] = self.default_order

    def _supported_order(self, order: int | None) -> int:
        vectors = self.gradients.bvecs[self.gradients.weighted]
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        repeated = np.tril(abs(vectors @ vectors.T) > _SAME_DIRECTION, -1).any(axis=1)
        for candidate in [order] if order else range(self.default_order, _LOWEST_ORDER - 1, -2):
            basis = _harmonics(candidate, vectors)
            found = min(int((~repeated).sum()), np.linalg.matrix_rank(basis, rtol=1e-3))
            directions, volumes = basis.shape[1], self._coefficients(candidate)
            if found >= directions and len(vectors) >= volumes:
                return candidate
        raise UserError(
            f"{self.name} of order {candidate} needs at least {directions} independent directions "
            f"in {volumes} weighted volumes, and there are {found} in {len(vectors)}; "
            f"use {'a lower order or ' if candidate > 2 else ''}the tensor representation"
        )

    def _points(self, signal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The ODF stays in float64 until it is clipped: the root magnifies errors near zero.
        density = self._odfs(signal).astype(np.float32)
        np.maximum(density, 0, out=density)
        total = density.sum(axis=1)
        density /= total[:, None]
        return np.sqrt(density, out=density), np.isfinite(total) & (total > 0)

    def profiles(self, points: np.ndarray, directions: np.ndarray) -> np.ndarray:
        sampled = _harmonics(self._order, odf_sphere(self._sphere).vertices)
        return points**2 @ np.linalg.pinv(sampled).T @ _harmonics(self._order, directions).T

    @abstractmethod
    def _coefficients(self, order: int) -> int:
        """How many numbers the model fits."""

    @abstractmethod
    def _odfs(self, signal: np.ndarray) -> np.ndarray:
        """Each voxel's ODF, up to a positive factor."""


class Shore(OdfFit):
    """`ShoreModel` with its defaults, less the factor for each voxel that the density cancels."""

    name = "SHORE"
    default_order = 6

    def __init__(self, gradients: Gradients, volumes: np.ndarray, settings: Preprocessing) -> None:
        super().__init__(gradients, volumes, settings)
        order = self._order
        model = ShoreModel(self.table, radial_order=order, zeta=700, lambdaN=1e-8, lambdaL=1e-8)
        basis = shore_matrix(order, model.zeta, model.gtab, tau=model.tau)
        penalty = model.lambdaN * n_shore(order) + model.lambdaL * l_shore(order)
        to_shore = np.linalg.solve(basis.T @ basis + penalty, basis.T).T
        to_harmonics, self._sampling = _shore_odf_factors(order, model.zeta, self._sphere)
        self._projection = to_shore @ to_harmonics
        self._mass = self._sampling.sum(axis=1)

    def _coefficients(self, order: int) -> int:
        return len(n_shore(order))

    def _odfs(self, signal: np.ndarray) -> np.ndarray:
        harmonics = signal @ self._projection
        harmonics[harmonics @ self._mass <= 0] = 0  # the fitted signal at b = 0 is not positive
        return harmonics @ self._sampling


class Csa(OdfFit):
    """`CsaOdfModel`, whose own fit is two matrix products on log(−log(S / S0))."""

    name = "CSA"
    default_order = 8

    def __init__(self, gradients: Gradients, volumes: np.ndarray, settings: Preprocessing) -> None:
        super().__init__(gradients, volumes, settings)
        self._model = CsaOdfModel(self.table, sh_order_max=self._order, smooth=0.006)

    def _coefficients(self, order: int) -> int:
        return (order + 1) * (order + 2) // 2

    def _odfs(self, signal: np.ndarray) -> np.ndarray:
        return self._model.fit(signal).odf(odf_sphere(self._sphere))


@cache
def _shore_odf_factors(order: int, zeta: float, sphere: str) -> tuple[np.ndarray, np.ndarray]:
    """DIPY's ODF matrix as two thin factors: 50 coefficients make only 28 harmonics."""
    vertices = odf_sphere(sphere).vertices
    sampling = np.ascontiguousarray(_harmonics(order, vertices).T)
    return shore_matrix_odf(order, zeta, vertices).T @ np.linalg.pinv(sampling), sampling


def _harmonics(order: int, directions: np.ndarray) -> np.ndarray:
    x, y, z = directions.T
    polar, azimuth = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    return real_sh_descoteaux(order, polar, azimuth, legacy=False)[0]
