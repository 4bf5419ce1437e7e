"""The type in which every statistic is reported."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class IntervalEstimate:
    """An estimate with its 95% interval and denominator, or the reason why there is none."""

    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    reason: str | None = None

    @classmethod
    def from_bounds(cls, value: float, low: float, high: float, n: int) -> Self:
        if not all(map(math.isfinite, (value, low, high))):
            raise ValueError(f"value={value}, low={low} and high={high} must be finite. Use make_undefined().")
        return cls(float(value), float(low), float(high), int(n))

    @classmethod
    def make_undefined(cls, reason: str, n: int = 0) -> Self:
        return cls(None, n=int(n), reason=reason)

    def rescale_by(self, factor: float, offset: float = 0) -> Self:
        """Return the estimate multiplied by `factor`, plus `offset`."""
        if self.value is None or self.low is None or self.high is None:
            return self
        value, low, high = (offset + number * factor for number in (self.value, self.low, self.high))
        return self.from_bounds(value, low, high, self.n)

    def format_text(self, style: str = ".2f") -> str:
        """Return text such as `0.70 (0.55 to 0.82, n=60)`. `style` is a format spec, such as `.0%`."""
        if self.value is None:
            return f"undefined: {self.reason}"
        return f"{self.value:{style}} ({self.low:{style}} to {self.high:{style}}, n={self.n:,})"
