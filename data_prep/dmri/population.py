"""The effect and the noise of the simulated cohort. They are fixed, and not settings."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Population:
    """What subjects are drawn from. Only the mean crossing angle depends on the class.

    Attributes:
        angles: Each class's mean crossing angle, in degrees.
        angle_sd: Its standard deviation between subjects.
        snr: The b0 signal over the standard deviation of the Rician noise.
        pose_sd: The standard deviation of the fibres' rotation about each axis, in degrees.
        axial: The mean diffusivity along a fibre in µm²/ms, and its relative standard deviation.
        radial: Likewise, across a fibre.
        tissue: Likewise, of the isotropic tissue around the bundles.
        brightness: Likewise, of the b0 signal.
    """

    angles: tuple[float, float] = (60, 75)
    angle_sd: float = 4
    snr: float = 20
    pose_sd: float = 5
    axial: tuple[float, float] = (1.7, 0.05)
    radial: tuple[float, float] = (0.3, 0.1)
    tissue: tuple[float, float] = (0.8, 0.05)
    brightness: tuple[float, float] = (3000, 0.1)
