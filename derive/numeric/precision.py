"""The working precision of a pass: a number of decimal digits, or hardware floating point."""

from enum import Enum
from typing import Final


class Float64(Enum):
    """The type of `FLOAT64`."""

    FLOAT64 = "float64"


FLOAT64: Final = Float64.FLOAT64
type Precision = int | Float64
