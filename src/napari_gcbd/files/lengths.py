"""Spacings in the one unit that a format fixes."""

_METERS = {
    "picometer": 1e-12,
    "angstrom": 1e-10,
    "nanometer": 1e-9,
    "micrometer": 1e-6,
    "millimeter": 1e-3,
    "centimeter": 1e-2,
    "inch": 0.0254,
    "meter": 1.0,
}


def length_in(unit: str, step: tuple[float, str] | None) -> float:
    """An image's step in that unit; 0 if it is no known length."""
    if step is None or step[1] not in _METERS:
        return 0.0
    return float(f"{abs(step[0]) * _METERS[step[1]] / _METERS[unit]:.12g}")
