"""Parameters, and arrays of them with one entry for each site."""

from typing import Any, overload

from sympy import Expr, S, Symbol, Tuple
from sympy.core.symbol import Str

from derive.expressions.node import Node
from derive.expressions.symbols import create_parameter, get_bounds
from derive.expressions.variables import NamedFamily, build_shape, validate_sites


class ParameterArray(NamedFamily):
    """One parameter in (lower, upper) for each site of `shape`. A claim holds for all their values."""

    def __new__(cls, name: str, shape: Any, lower: Any = 0, upper: Any = S.Infinity) -> ParameterArray:
        bounds = get_bounds(create_parameter(name, lower, upper))
        return cls.from_parts(Str(name), Tuple(*build_shape(shape)), *bounds)

    @property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(self.parts[1])

    @property
    def bounds(self) -> tuple[Expr, Expr]:
        return self.parts[2], self.parts[3]

    def __getitem__(self, sites: Any) -> ParameterEntry:
        return ParameterEntry(self, *validate_sites(self, sites, self.shape))


class ParameterEntry(Node):
    """`ParameterEntry(array, *sites)`. It is not random, so no average binds it."""

    @property
    def array(self) -> ParameterArray:
        return self.args[0]  # type: ignore[no-any-return]

    @property
    def sites(self) -> tuple[Expr, ...]:
        return tuple(self.args[1:])

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.array.bounds[0].is_nonnegative else None

    def _eval_is_extended_negative(self) -> bool | None:
        return True if self.array.bounds[1].is_nonpositive else None


@overload
def parameter(name: str, lower: Any = ..., upper: Any = ...) -> Symbol: ...
@overload
def parameter(name: str, lower: Any = ..., upper: Any = ..., *, shape: Any) -> ParameterArray: ...
def parameter(name: str, lower: Any = 0, upper: Any = S.Infinity, *, shape: Any = ()) -> Any:
    """A parameter in (lower, upper). By default it is SymPy's own `Symbol(name, positive=True)`.

    With `shape`, a size or a tuple of sizes, it is an array of such parameters: `Delta[i, j]`.
    """
    return (
        ParameterArray(name, shape, lower, upper)
        if build_shape(shape)
        else create_parameter(name, lower, upper)
    )


def parameters(names: str, lower: Any = 0, upper: Any = S.Infinity) -> tuple[Symbol, ...]:
    """Several parameters with one range, as in `parameters("lambda q")`."""
    return tuple(parameter(name, lower, upper) for name in names.split())
