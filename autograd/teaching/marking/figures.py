"""Figures as people write them, and the precision that a sheet of them was worked to."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from statistics import median_high, multimode
from typing import Any, NamedTuple

from ...numerics.floats import as_float
from ..notation.names import shown

ALL_DIGITS = 12  # a float's further digits are its own rounding, as in 0.30000000000000004
FEWEST_PLACES = 2  # nobody is taken to round a step more coarsely than this
ENOUGH_FIGURES = 3  # to show a habit
_MOST_PLACES = 308  # as far as floats reach
_POWER_OF_TEN = re.compile(r"\s*[×x*·]\s*10\s*(?:\^|\*\*)?\(?([-+]?\d+)\)?$")
_TO_ASCII = str.maketrans("−–⁻⁰¹²³⁴⁵⁶⁷⁸⁹,", "---0123456789.")


class Band(NamedTuple):
    """The numbers that a figure may stand for."""

    low: float
    high: float

    def holds(self, x: float) -> bool:
        return self.low <= x <= self.high


class Figure(NamedTuple):
    value: float
    places: int  # after the point
    digits: int  # significant ones
    text: str

    @classmethod
    def read(cls, key: str, claim: Any) -> Figure | None:
        """None for a blank. A number has the digits that it prints with."""
        about = f"the figure for {shown(key)!r}"
        if claim is None or (isinstance(claim, str) and not claim.strip()):
            return None
        is_text = isinstance(claim, (str, Decimal))
        if isinstance(claim, bool) or not (is_text or as_float(claim) is not None):
            raise TypeError(f"{about} must be a number, not {type(claim).__name__}")
        text = str(claim).strip()
        plain = _POWER_OF_TEN.sub(r"e\1", text[:1000].translate(_TO_ASCII))
        above, is_fraction, below = plain.partition("/")
        try:
            written = Decimal(above) / Decimal(below) if is_fraction else Decimal(plain)
        except (InvalidOperation, ArithmeticError):
            raise ValueError(f"{about} is not a number: {shown(text)!r}") from None
        if not (written.is_finite() and math.isfinite(written)):
            raise ValueError(f"{about} must be finite, not {shown(text)}; a blank is None")
        value = float(written)
        if is_fraction:
            written = Decimal(f"{value:.{ALL_DIGITS - 1}e}")
        elif len(written.as_tuple().digits) > ALL_DIGITS:
            written = Decimal(f"{value:.{ALL_DIGITS}g}")
        _, digits, exponent = written.as_tuple()
        places = max(-_MOST_PLACES, min(-int(exponent), _MOST_PLACES))
        return cls(value, places, len(digits), shown(text.replace("-", "−")))

    def band(self, places: int | None = None) -> Band:
        """What rounds to this figure, once zeros are added to make up `places`."""
        places = self.places if places is None else max(places, self.places)
        size = abs(self.value)
        below = above = 0.5 * 10.0**-places
        if places == 0:  # nobody writes a bare 1 to mean 1.4
            below = above = min(above, 0.05 * size)
        elif places == 1 and size == 0.1:  # nor 0.1 to mean 0.054
            below /= 10
        noise = size * 10.0**-ALL_DIGITS
        low, high = size - below - noise, size + above + noise
        return Band(low, high) if self.value >= 0 else Band(-high, -low)

    def lenient_band(self) -> Band:
        """What gives this figure if its digits were cut off, or rounded with no zeros dropped."""
        low, high = self.band()
        cut = 10.0**-self.places if self.digits > 1 and self.places > 0 else 0.0
        if self.value < 0:
            return Band(min(low, self.value - cut), high)
        return Band(low, max(high, self.value + cut))


class Precision(NamedTuple):
    """How a student rounds: to `places`, or perhaps to significant `digits`."""

    places: int
    digits: int | None = None
    is_steady: bool = False  # most figures have just these places, so a shorter one dropped zeros
    fewest_places: int = FEWEST_PLACES  # no limit, once the figures show a habit of `digits`

    @classmethod
    def of(cls, figures: Sequence[Figure]) -> Precision:
        figures = list({abs(figure.value): figure for figure in figures}.values())
        if not figures:
            return cls(FEWEST_PLACES)
        all_places = [min(figure.places, figure.places - figure.digits + 10) for figure in figures]
        all_digits = [figure.digits for figure in figures]
        if median_high(all_digits) >= 10:
            return cls(max(all_places), is_steady=len(figures) >= ENOUGH_FIGURES)
        places, digits = max(multimode(all_places)), max(multimode(all_digits))
        by_places = all_places.count(places)
        by_digits = all_digits.count(digits) if digits > 1 else 0
        shortest = min([FEWEST_PLACES, *(f.places for f in figures if f.digits > 1)])
        fewest = -_MOST_PLACES if by_digits >= ENOUGH_FIGURES else shortest
        if by_places < max(by_digits, 0.6 * len(figures)) or places < FEWEST_PLACES:
            places, digits = max(FEWEST_PLACES, *all_places), max(2, median_high(all_digits))
            return cls(places, digits, fewest_places=fewest)
        either = max(2, digits) if by_places == by_digits or len(figures) == 1 else None
        return cls(places, either, by_places >= ENOUGH_FIGURES, fewest)

    def cost(self, x: float) -> float:
        """The most that rounding `x` can move it."""
        return 0.5 * 10.0 ** -self.places_at(x)

    def places_at(self, x: float) -> int:
        """The fewest places that `x` may be rounded to."""
        if self.digits is None or x == 0:
            return self.places
        by_digits = self.digits - 1 - math.floor(math.log10(abs(x)))
        return min(self.places, max(by_digits, self.fewest_places))
