"""Nodes in `lambdify`. The generated source holds the serialized node, so it runs in any process."""

import base64
import pickle
from collections.abc import Sequence
from functools import lru_cache

import cloudpickle
import mpmath
import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy import Expr, Symbol
from sympy.printing.codeprinter import CodePrinter
from sympy.printing.pycode import MpmathPrinter

from derive.errors import InputError, Unsupported
from derive.exact import to_exact
from derive.expressions import Node
from derive.formulas.closed_form import ClosedForm
from derive.sympy_integration.channel_quantities import ChannelQuantity, FloatArray, match_channel_quantity
from derive.sympy_integration.evalf import compute_value, get_unspecified_parts
from derive.sympy_integration.float_evaluation import FloatEvaluator

FLOAT64_DIGITS = 16
CLOSED_FORM_TOLERANCE = 1e-13  # relative; a point with a larger error bound is redone at a higher precision


def print_code(node: Expr, printer: CodePrinter) -> str:
    """The source of a call that evaluates `node`, in the number type of `printer`."""
    if isinstance(node, ClosedForm) or match_channel_quantity(node):
        # The arguments are evaluated by the generated code, and the function of them by us.
        variables = [sympy.Dummy(real=True) for _ in node.arguments]
        parameters = list(sympy.ordered(node.definition.free_symbols))
        template = node.func(*node.args[:2], *variables)
        symbols, arguments = [*variables, *parameters], [*node.arguments, *parameters]
    else:
        template = node
        symbols = arguments = list(sympy.ordered(node.free_symbols))
    payload = base64.b64encode(cloudpickle.dumps((template, tuple(symbols)))).decode()
    function = evaluate_mpmath if isinstance(printer, MpmathPrinter) else evaluate_float64
    name = printer._module_format(f"{__name__}.{function.__name__}")
    return f"{name}({', '.join([repr(payload), *map(printer._print, arguments)])})"


def evaluate_mpmath(payload: str, *arguments: mpmath.mpf) -> mpmath.mpf:
    """The serialized node at `arguments`, to mpmath's working precision."""
    node, symbols = _deserialize(payload)
    return +_evaluate_point(node, symbols, arguments, mpmath.mp.dps + 1)


def evaluate_float64(payload: str, *arguments: ArrayLike) -> FloatArray | np.float64:
    """The serialized node at `arguments`, which broadcast against each other."""
    node, symbols = _deserialize(payload)
    arrays = np.broadcast_arrays(*map(_convert_to_float64, arguments))
    columns, shape = [array.ravel() for array in arrays], arrays[0].shape if arrays else ()
    if quantity := match_channel_quantity(node):
        values = _evaluate_channel(quantity, symbols[1:], columns[0], columns[1:])
    elif isinstance(node, ClosedForm) and not node.definition.body.has(Node):
        values = _evaluate_elementary(node, columns)
    else:
        points = zip(*columns, strict=True) if columns else [()]
        values = np.array([float(_evaluate_point(node, symbols, point, FLOAT64_DIGITS)) for point in points])
    return values.reshape(shape)[()]


@lru_cache(maxsize=256)
def _deserialize(payload: str) -> tuple[Expr, tuple[Symbol, ...]]:
    node, symbols = pickle.loads(base64.b64decode(payload))
    return node, symbols


def _convert_to_float64(argument: ArrayLike) -> FloatArray:
    if isinstance(argument, Expr) and argument.free_symbols:
        raise Unsupported(f"{argument} has no value: list its symbols among the arguments of lambdify")
    if np.iscomplexobj(argument):
        raise InputError(f"the argument of a lambdified formula must be real, not {argument!r}")
    return np.asarray(argument, dtype=np.float64)


def _evaluate_point(
    node: Expr, symbols: Sequence[Symbol], point: Sequence[object], digits: int
) -> mpmath.mpf:
    values = {
        symbol: to_exact(value, "an argument of a lambdified formula")
        for symbol, value in zip(symbols, point, strict=True)
    }
    specialized = node.xreplace(values)
    if names := get_unspecified_parts(specialized):
        raise Unsupported(f"{names[0]} has no value: substitute one before calling lambdify")
    return compute_value(specialized, digits)


def _evaluate_channel(
    quantity: ChannelQuantity, parameters: Sequence[Symbol], snr: FloatArray, columns: Sequence[FloatArray]
) -> FloatArray:
    """One vectorised call for each distinct prior; `columns` holds the values of its `parameters`."""
    if (snr < 0).any():
        raise InputError(
            f"the argument of a function of the scalar channel must not be negative, not {snr.min()}"
        )
    if not parameters:
        return quantity.evaluate_float64(snr)
    rows, row_indices = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    values = np.empty_like(snr)
    for index, row in enumerate(rows):
        specialized = quantity.substitute(dict(zip(parameters, map(to_exact, row), strict=True)))
        values[row_indices == index] = specialized.evaluate_float64(snr[row_indices == index])
    return values


def _evaluate_elementary(node: ClosedForm, columns: Sequence[FloatArray]) -> FloatArray:
    """In float64; then in extended and in multiple precision, where the error bound is too large."""
    variables, pending = node.definition.variables, np.arange(len(columns[0]))
    values = np.empty(len(pending))
    for dtype in (np.float64, np.longdouble):
        point = {variable: column[pending] for variable, column in zip(variables, columns, strict=True)}
        with np.errstate(all="ignore"):
            estimate = FloatEvaluator(point, dtype).evaluate(node.definition.body)
            values[pending] = estimate.value
            is_accurate = estimate.error <= CLOSED_FORM_TOLERANCE * abs(estimate.value)
        pending = pending[~(is_accurate & np.isfinite(estimate.value))]
        if not len(pending):
            break
    for index in pending:
        coordinates = [column[index] for column in columns]
        if np.isfinite([values[index], *coordinates]).all():
            exact_point = [sympy.Rational(coordinate) for coordinate in coordinates]
            values[index] = _evaluate_point(node, node.arguments, exact_point, FLOAT64_DIGITS)
    return values
