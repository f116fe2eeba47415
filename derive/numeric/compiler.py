"""Compilation of an expression to terms at concrete sizes. Sums are expanded, and nothing is rewritten."""

from collections.abc import Hashable, Mapping, MutableMapping
from dataclasses import dataclass, replace
from functools import lru_cache, singledispatch
from typing import NamedTuple

import sympy
from sympy import Basic, Expr, Symbol
from sympy.core.function import AppliedUndef, UndefinedFunction

from derive.errors import Unsupported
from derive.expressions import Call, Copy, Entry, Node, Noise, Observation, Overlap, ParameterEntry, SiteSum
from derive.numeric.caches import BoundedCache, create_cache
from derive.numeric.discretized_priors import (
    CompiledComponent,
    CompiledDensity,
    DiscretizedPrior,
    intern_prior,
)
from derive.numeric.occupation_numbers import OccupationPlan
from derive.numeric.terms import Constant, Term, Variable, VariableId
from derive.priors import IID, AnyPrior, Density, Mixture, Prior, RowPrior

MAX_TERMS = 60_000
MAX_SMALL_SIZE = 6
MAX_ROW_LENGTH = 128

# Terms that are the same for every prior, such as Hamiltonians, at sizes up to MAX_SMALL_SIZE.
_shared_term_cache: BoundedCache[Term] = create_cache(MAX_TERMS)


@dataclass(frozen=True)
class CompileContext:
    """The meaning of each symbol in a subexpression: an integer for an index or size, and otherwise a term.

    `depth` counts the enclosing binders. `occupations` is set inside a sum over occupation numbers.
    """

    compiler: Compiler
    values: Mapping[Symbol, int | Term]
    depth: int = 0
    occupations: OccupationPlan | None = None

    def compile(self, expr: Basic) -> Term:
        symbols, is_plain, is_prior_independent = _get_traits(expr)
        values = tuple(map(self.values.get, symbols))
        key = expr, self.depth, values
        cache: MutableMapping[Hashable, Term] = self.compiler.term_cache
        if self.occupations is not None:
            cache = self.occupations.term_cache
        elif is_prior_independent and self.compiler.is_small:
            cache = _shared_term_cache
        if (term := cache.get(key)) is None:
            if len(cache) > MAX_TERMS:
                raise Unsupported(f"the expression has too many terms at this size (more than {MAX_TERMS})")
            if is_plain and all(isinstance(value, int) for value in values):
                term = Constant(expr.xreplace(dict(zip(symbols, map(sympy.Integer, values), strict=True))))
                if term.data is sympy.nan and expr.has(sympy.KroneckerDelta):  # an excluded site of a sum
                    term = compile_node(expr, self)
            else:
                term = compile_node(expr, self)
            cache[key] = term
        return term

    def compile_integer(self, expr: Expr) -> int:
        term = self.compile(expr)
        if not (isinstance(term, Constant) and term.data.is_Integer):
            raise Unsupported(f"{expr} is not an integer")
        return int(term.data)

    def compile_prior(self, prior: Prior) -> DiscretizedPrior:
        key = prior, *map(self.values.get, _get_traits(prior).symbols)
        if key not in self.compiler.prior_cache:
            self.compiler.prior_cache[key] = self._discretize_prior(prior)
        return self.compiler.prior_cache[key]

    def _discretize_prior(self, prior: Prior) -> DiscretizedPrior:
        concrete = self.compiler.priors.get(prior, prior)
        if isinstance(concrete, IID):
            return self.compile_prior(concrete.entry)
        if isinstance(concrete, RowPrior) and not isinstance(concrete, AnyPrior):
            return self._discretize_rows(concrete)
        if isinstance(concrete, Mixture):
            components = tuple(
                CompiledComponent(
                    self.compile(weight), self.compile(mean), self.compile(variance) if variance else None
                )
                for weight, mean, variance in concrete.components
            )
            return intern_prior(components, None, isinstance(prior, AnyPrior) and prior.is_correlated)
        if isinstance(concrete, Density):
            inner, variable = self.bind_symbol(concrete.variable)
            density = CompiledDensity(
                inner.compile(concrete.density), variable, *map(self.compile, concrete.limits)
            )
            return intern_prior((), density, False)
        raise Unsupported(f"{prior} stands for every prior, and has no value")

    def _discretize_rows(self, prior: RowPrior) -> DiscretizedPrior:
        if (dimension := self.compile_integer(prior.dimension)) > MAX_ROW_LENGTH:
            raise Unsupported(f"a row has more than MAX_ROW_LENGTH = {MAX_ROW_LENGTH} entries")
        sizes = {size: sympy.Integer(self.compile_integer(size)) for size in prior.dimension.free_symbols}
        if (atoms := prior.xreplace(sizes).atoms_with_weights) is None:
            raise Unsupported(f"{prior} has no finite list of rows")
        weights = [self.compile(weight) for weight, _ in atoms]
        columns = []
        for column in range(dimension):
            entries = (self.compile(row[column]) for _, row in atoms)
            components = tuple(CompiledComponent(*pair, None) for pair in zip(weights, entries, strict=True))
            columns.append(intern_prior(components, is_column=True))
        return intern_prior(columns[0].components, columns=tuple(columns))

    def compile_law(self, variable: Variable) -> DiscretizedPrior | None:
        """Return the law from which `variable` is drawn; None for a standard Gaussian noise or a parameter.

        For an entry of a row, it is the law of the row. For an observation, it is the conditional law.
        """
        source = variable.source
        if isinstance(source, Copy):
            return self.compile_prior(source.prior)
        if isinstance(source, Noise) and not source.is_gaussian:
            return self.compile_prior(source.law)
        if isinstance(source, Observation):
            inner = self.with_values(dict(zip(source.indices, variable.data.sites, strict=True)))
            pairs = zip(map(inner.compile, source.weights), map(Constant, source.values), strict=True)
            return intern_prior(tuple(CompiledComponent(*pair, None) for pair in pairs))
        return None

    def with_values(self, values: Mapping[Symbol, int | Term]) -> CompileContext:
        return CompileContext(self.compiler, {**self.values, **values}, self.depth, self.occupations)

    def bind_symbol(self, symbol: Symbol) -> tuple[CompileContext, Variable]:
        """Return the context under a binder of `symbol`, and the variable that represents `symbol` in it."""
        variable = Variable(VariableId(f"#{self.depth}"))
        return replace(self, values={**self.values, symbol: variable}, depth=self.depth + 1), variable


class Compiler:
    """Compiles at `sizes` (which include free indices), with concrete `priors` and test `functions`."""

    def __init__(
        self,
        sizes: Mapping[Symbol, int],
        priors: Mapping[Prior, Prior],
        functions: Mapping[UndefinedFunction, sympy.Lambda],
    ) -> None:
        self.priors, self.functions = priors, functions
        self.term_cache: dict[Hashable, Term] = {}
        self.prior_cache: dict[Hashable, DiscretizedPrior] = {}
        self.is_small = max(sizes.values(), default=0) <= MAX_SMALL_SIZE
        self.context = CompileContext(self, sizes)

    def get_law(self, variable: Variable) -> DiscretizedPrior | None:
        """Return the marginal law of `variable`; None for a standard Gaussian noise or a parameter."""
        law = self.context.compile_law(variable)
        return law and law.get_marginal(variable)


@singledispatch
def compile_node(expr: Basic, context: CompileContext) -> Term:
    """Compile the root node of `expr`. Each node type registers its implementation here."""
    raise Unsupported(f"{type(expr).__name__} cannot be evaluated")


class _Traits(NamedTuple):
    symbols: tuple[Symbol, ...]
    is_plain: bool  # whether SymPy can compute the value from the values of `symbols`
    is_prior_independent: bool


@lru_cache(maxsize=1 << 16)
def _get_traits(expr: Basic) -> _Traits:
    is_plain = not expr.has(Node, AppliedUndef, sympy.Integral, sympy.Derivative, sympy.Sum, sympy.Limit)
    return _Traits(tuple(sorted(expr.free_symbols, key=hash)), is_plain, _is_prior_independent(expr))


@lru_cache(maxsize=1 << 16)
def _is_prior_independent(expr: Basic) -> bool:
    if isinstance(expr, Call):
        return all(map(_is_prior_independent, (expr.definition.body, *expr.arguments)))
    is_transparent = not isinstance(expr, Node) or isinstance(
        expr, Entry | Overlap | ParameterEntry | SiteSum
    )
    return is_transparent and all(map(_is_prior_independent, expr.args))
