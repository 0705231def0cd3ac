"""Units, as the header of a table states them."""

import math
import re

_IN_SI = {
    **dict.fromkeys(("", "-", "1", "unitless", "m", "meter", "metre", "rad", "radian"), 1.0),
    **dict.fromkeys(("s", "sec", "second", "n", "newton", "nm"), 1.0),  # nm is N m
    **dict.fromkeys(("mm", "millimeter", "millimetre", "ms", "nmm"), 1e-3),
    # A degree sign in a Windows code page is read as the replacement character.
    **dict.fromkeys(("deg", "degree", "°", "\ufffd"), math.pi / 180),
    **{"cm": 0.01, "in": 0.0254, "us": 1e-6, "µs": 1e-6, "ns": 1e-9, "kn": 1e3},
    **{"rev": math.tau, "rpm": math.tau / 60, "g": 9.80665},
}
_BRACKETED = re.compile(r"(.*\S)\s*[\[(]([^\[\]()]*)[\])]")


def split_unit(name: str) -> tuple[str, str]:
    """A column's label and unit: "knee.position [deg]" gives "knee.position" and "deg"."""
    match = _BRACKETED.fullmatch(name)
    return (match[1], match[2].strip()) if match else (name, "")


def in_si(unit: str) -> float | None:
    """The factor to SI units and radians; None for what is no known unit."""
    plain = re.sub(r"[\s*·.\[\]()]|/\s*s(ec)?(\^?2|²|\ufffd)?", "", unit.lower())
    return _IN_SI.get(plain) or _IN_SI.get(plain.removesuffix("s") or plain)
