"""Averages under a model at other values of its parameters, in terms of the model that the user stated."""

from collections.abc import Iterator
from contextlib import suppress

from sympy import Basic, Expr, S, Symbol

from derive.calculus.ir.lowering import Lowering
from derive.errors import InputError, Unsupported
from derive.expressions import (
    Bracket,
    Call,
    Definition,
    EntryDerivative,
    Expect,
    Index,
    LogZ,
    Model,
    find_instances,
)

type _Point = dict[Symbol, Expr]


def list_stated_models(source: Basic) -> list[Model]:
    """The models of `source`. Under a derivative in an entry, the model as typed precedes the shifted one."""
    operands = (form.operand for form in find_instances(source, EntryDerivative))
    typed_models = [model for operand in operands for model in list_stated_models(operand)]
    return [*typed_models, *find_instances(source, Model)]


def restore_model_points(expr: Expr, source: Basic, lowering: Lowering) -> Expr:
    """Return `expr` with `at(E<f>, t = 0)` for an average whose model is one of `source` at t = 0."""
    stated_models = list_stated_models(source)

    def list_derived_models(part: Basic) -> list[Model]:
        models = find_instances(part, Model)
        return [model for model in models if model not in stated_models and model.hamiltonian is not S.Zero]

    def restore(part: Basic) -> Basic:
        if not (derived_models := list_derived_models(part)) or part.is_Atom:
            return part
        if isinstance(part, Expect | Bracket | LogZ) and len(derived_models) == 1:
            for candidate in _iterate_candidates(part, derived_models[0], source):
                with suppress(Unsupported):
                    if not (lowering(candidate) - lowering(part)).reduce():
                        return candidate
        args = tuple(map(restore, part.args))
        return part if args == part.args else part.func(*args)

    return restore(expr)


def _iterate_candidates(average: Expr, derived_model: Model, source: Basic) -> Iterator[Expr]:
    # Under a derivative that is still to be taken, the engine primes the variable.
    primed = {symbol.name.rstrip("'"): symbol for symbol in derived_model.free_symbols if "'" in symbol.name}
    for model in find_instances(source, Model):
        if point := {s: primed[s.name] for s in model.label if isinstance(s, Symbol) and s.name in primed}:
            yield average.xreplace({derived_model: model.at(point)})
    for call in find_instances(source, Call):
        for model in find_instances(call.definition, Model):
            if point := _get_point(call, model):
                with suppress(InputError):
                    if all(variable in model.label for variable in point):  # the subscript shows the point
                        yield average.xreplace({derived_model: model.at(point)})
                    else:
                        yield Definition("", point, average.xreplace({derived_model: model}))(*point.values())


def _get_point(call: Call, model: Model) -> _Point:
    """The values that `call` gives to the parameters of `model`."""
    return {
        variable: argument
        for variable, argument in zip(call.definition.variables, call.arguments, strict=True)
        if variable != argument and variable in model.free_symbols and not isinstance(variable, Index)
    }
