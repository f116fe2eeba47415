"""From polynomials back to SymPy trees, in the names of the expression that they came from."""

from collections import Counter
from itertools import count
from typing import cast

import sympy
from sympy import Add, Basic, Expr, Mul, S

from derive.calculus.ir import functions, scalars
from derive.calculus.ir.derivatives import Integration, PendingDerivative
from derive.calculus.ir.functions import Apply
from derive.calculus.ir.lowering import Lowering, get_family_prior
from derive.calculus.ir.measures import Gibbs, GibbsMeasure, LogPartition
from derive.calculus.ir.monomials import find_components, list_vertices
from derive.calculus.ir.observations import Likelihood
from derive.calculus.ir.polynomial import Poly, unbind_vertices
from derive.calculus.ir.templates import Template, map_factors
from derive.calculus.ir.vertices import (
    DELTA,
    ENTRY,
    ORDERED,
    Factor,
    Family,
    FreeVertex,
    MomentHead,
    Monomial,
    ParameterPower,
    SiteRange,
)
from derive.calculus.presentation.model_points import list_stated_models
from derive.errors import Unsupported
from derive.expressions import (
    PLANTED,
    Bracket,
    Copy,
    Definition,
    E,
    Entry,
    Expect,
    Index,
    Model,
    Noise,
    Observation,
    ParameterEntry,
    Signal,
    find_instances,
    increasing,
    overlap,
    total,
)

_SITE_LETTERS, _COLUMN_LETTERS = "ijkl", "abcd"

type VertexNames = dict[FreeVertex, Basic]  # the copy, noise or site that each vertex represents
type _FreeFactor = Factor[FreeVertex]


class ExpressionBuilder:
    """Converts polynomials to expressions, with the signals and models of `source`."""

    def __init__(self, source: Basic, lowering: Lowering) -> None:
        self.signals: list[Signal] = find_instances(source, Signal)
        self.lowering = lowering
        self.column_sizes = {signal.columns for signal in self.signals} - {s.size for s in self.signals}
        self.noise_entries = [e for e in find_instances(source, Entry) if isinstance(e.source, Noise)]
        self.used_names = {symbol.name for symbol in source.free_symbols}
        self.models: dict[Gibbs, tuple[Model, GibbsMeasure]] = {}
        for model in list_stated_models(source):
            try:
                own_values = lowering.measure(model)
            except Unsupported:  # it occurs inside a definition, and was lowered only at other values
                continue
            if own_values.head is not None:
                self.models.setdefault(own_values.head, (model, own_values))

    def __call__(self, poly: Poly, names: VertexNames | None = None) -> Expr:
        names = {v: _get_default_name(v) for v in poly.free} | (names or {})
        if any(isinstance(head, LogPartition) for head, _, _ in poly.factors):
            poly = poly.map_terms(
                lambda monomial: map_factors(monomial, lambda f: self._restore_offset(f, names))
            )
        return Add(
            *(self.build_term(m, scalars.to_expression(w), names) for m, w in poly.reduce().terms.items())
        )

    def build_term(self, monomial: Monomial, weight: Expr, names: VertexNames) -> Expr:
        factors, bound = unbind_vertices(monomial)
        scale, body = self._build_product(factors, set(bound), names)
        return scalars.factor_scalar(weight * scale) * body

    def _restore_offset(self, factor: _FreeFactor, names: VertexNames) -> Poly | None:
        """Subtract the spin-free terms of H, which the stated log Z includes and the head does not."""
        head, vertices, _ = factor
        if not isinstance(head, LogPartition) or head.label not in self.models:
            return None
        own_values = self.models[head.label][1]
        if set(own_values.offset.free) - set(own_values.vertices):
            raise Unsupported("log Z cannot be written apart from the noise in its constant term")
        renaming = dict(zip(own_values.vertices[head.label.spin_count :], vertices, strict=True))
        return Poly.factor(head, *vertices) - own_values.offset.rename(renaming)

    def _build_product(
        self, factors: list[_FreeFactor], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        """Return (scale, product). An overlap is a sum divided by n, so each contributes n to the scale."""
        parts = [
            self._build_component(group, bound, names)
            for group in find_components(factors, bound.__contains__)
        ]
        return Mul(*(scale for scale, _ in parts)), Mul(*(body for _, body in parts))

    def _build_component(
        self, factors: list[_FreeFactor], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        local_vertices = [v for v in list_vertices(factors) if v in bound]
        if not local_vertices:
            return S.One, Mul(*(self._build_factor(factor, names) for factor in factors))
        draws = [v for v in local_vertices if v.kind.is_random]
        replicas = {v for head, vertices, _ in factors for v in vertices[: head.spin_count]}
        if outer := self._find_shared_sites(factors, local_vertices, [v for v in draws if v not in replicas]):
            return self._build_sum(factors, outer, bound, names)
        disorder = [v for v in draws if v not in replicas and _can_be_planted(v.family)]
        sources = Counter((v.family.source, len(v.family.shape)) for v in disorder)
        if unique := [v for v in disorder if sources[v.family.source, len(v.family.shape)] == 1]:
            return self._build_expectation(factors, unique, bound, names)
        if draws:
            return self._build_bracket(factors, draws, bound, names)
        return self._build_site_sum(factors, local_vertices, bound, names)

    @staticmethod
    def _find_shared_sites(
        factors: list[_FreeFactor], local_vertices: list[FreeVertex], disorder: list[FreeVertex]
    ) -> list[FreeVertex]:
        """Return the summed sites that two separate expectations share."""
        groups = find_components(factors, lambda v: v in local_vertices and isinstance(v.kind, Family))
        averages = [
            set(list_vertices(group)) for group in groups if set(list_vertices(group)) & set(disorder)
        ]
        shared = [v for v in local_vertices if sum(v in average for average in averages) > 1]
        chains = [vs for head, vs, _ in factors if head == ORDERED and set(vs) & set(shared)]
        return list(dict.fromkeys([*shared, *(v for chain in chains for v in chain if v in local_vertices)]))

    def _build_expectation(
        self, factors: list[_FreeFactor], draws: list[FreeVertex], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        new = {
            v: Copy.from_parts(v.family.source, PLANTED) if v.family.is_signal else v.family.source
            for v in draws
        }
        outside = [names[v] for v in list_vertices(factors) if v in names and v.kind.is_random]
        if set(outside) & set(new.values()):
            raise Unsupported("two independent copies of one variable would need one name")
        likelihoods = [f for f in factors if isinstance(f.head, Likelihood) and f.vertices[0] in new]
        for likelihood in likelihoods:
            self._require_stated_law(likelihood, names | new)
        factors = [factor for factor in factors if factor not in likelihoods]
        scale, body = self._build_product(factors, bound - set(draws), names | new)
        is_partial = any(not isinstance(name, Copy) or name.label == PLANTED for name in outside)
        return scale, Expect(body, sympy.Tuple(*(v.family.source for v in draws if is_partial)))

    def _require_stated_law(self, likelihood: _FreeFactor, names: VertexNames) -> None:
        """An expectation implies the law with which its observation was declared."""
        head, vertices, _ = likelihood
        source = cast(Observation, names[vertices[0]])
        [(stated_head, stated_vertices, _)] = self.lowering.likelihood(source).factors
        stated_names = [_get_default_name(cast(FreeVertex, vertex)) for vertex in stated_vertices]
        orders = head.symmetries or [range(len(vertices))]
        if head != stated_head or stated_names not in ([names.get(vertices[k]) for k in o] for o in orders):
            raise Unsupported(f"the observation {source} has another law here than its declared one")

    def _build_bracket(
        self, factors: list[_FreeFactor], draws: list[FreeVertex], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        weights = [
            f
            for f in factors
            if f.head.spin_count and not bound.intersection(f.vertices[f.head.spin_count :])
        ]
        if weights:
            head, disorder = weights[0][0], weights[0][1][weights[0][0].spin_count :]
            weights = [f for f in weights if f.head == head and f.vertices[head.spin_count :] == disorder]
            replicas = [vertices[: head.spin_count] for _, vertices, _ in weights]
            model = self._get_model(cast(Gibbs, head), disorder, names)
        else:
            weighted = {v for head, vertices, _ in factors for v in vertices[: head.spin_count]}
            plain = [v for v in draws if v not in weighted and isinstance(v.family.source, Signal)]
            if not plain:
                raise Unsupported("two independent copies of one noise would need one name")
            replicas = [(v,) for v in plain if v.kind == plain[0].kind]
            model = Model(cast(Signal, plain[0].family.source))
        labelled: list[tuple[FreeVertex, int]] = [
            (v, k) for k, replica in enumerate(replicas, 1) for v in replica
        ]
        new = {v: Copy.from_parts(v.family.source, label) for v, label in labelled}
        rest = [factor for factor in factors if factor not in weights]
        outside = [names[v] for v in list_vertices(rest) if isinstance(names.get(v), Copy)]
        is_misnamed = any(
            v.family.prior != get_family_prior(cast(Signal, v.family.source).assumed) for v in new
        )
        if is_misnamed or any(copy.label != PLANTED and copy.signal in model.signals for copy in outside):
            raise Unsupported("an inner bracket would bind a replica of an outer one")
        scale, body = self._build_product(rest, bound - set(new), names | new)
        return scale, Bracket(body, model)

    def _get_model(self, gibbs: Gibbs, disorder: tuple[FreeVertex, ...], names: VertexNames) -> Model:
        if gibbs in self.models:
            model, own_values = self.models[gibbs]
            if [v.name for v in own_values.vertices[gibbs.spin_count :]] == [names[v] for v in disorder]:
                return model
        spins: VertexNames = {spin: Copy.from_parts(spin.family.source, 1) for spin in gibbs.spins}
        inner = spins | {slot: names[v] for slot, v in zip(gibbs.disorder, disorder, strict=True)}
        if len(set(inner.values())) < len(inner):
            raise Unsupported("a Hamiltonian couples two replicas")
        return Model([copy.signal for copy in spins.values()], self(gibbs.hamiltonian, inner))

    def _build_site_sum(
        self, factors: list[_FreeFactor], sites: list[FreeVertex], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        if len(sites) == 1 and all(head == ENTRY and len(vs) == 2 for head, vs, _ in factors):
            copies = [names[vertices[0]] for _, vertices, power in factors for _ in range(power)]
            size = sites[0].site_range.size
            if len(copies) == 2 and all(isinstance(c, Copy) and c.signal.shape == (size,) for c in copies):
                return size, overlap(*copies)
        return self._build_sum(factors, sites, bound, names)

    def _build_sum(
        self, factors: list[_FreeFactor], sites: list[FreeVertex], bound: set[FreeVertex], names: VertexNames
    ) -> tuple[Expr, Expr]:
        used_names = self.used_names | {str(name) for name in names.values()}
        chains: list[_FreeFactor] = []
        for factor in factors:
            if factor.head == ORDERED and set(factor.vertices) <= set(sites) - set(list_vertices(chains)):
                chains.append(factor)
        groups = [chain.vertices for chain in chains] + [
            (v,) for v in sites if v not in list_vertices(chains)
        ]
        new = {}
        for site in (site for group in groups for site in group):
            size = site.site_range.size
            letters = _COLUMN_LETTERS if size in self.column_sizes else _SITE_LETTERS
            new[site] = Index(_find_index_name(letters, used_names), size)
            used_names.add(new[site].name)
        scale, body = self._build_product(
            [f for f in factors if f not in chains], bound - set(new), names | new
        )
        return scale, total([increasing(*(new[v] for v in group)) for group in groups], body)

    def _build_factor(self, factor: _FreeFactor, names: VertexNames) -> Expr:
        head, vertices, power = factor
        own_values = [names[v] for v in vertices]
        if head == ENTRY:
            draw, *sites = own_values
            is_single_row = isinstance(draw, Copy) and len(sites) < len(draw.signal.shape)
            return Entry(draw, *[S.One] * is_single_row, *sites) ** power
        if isinstance(head, ParameterPower):
            return ParameterEntry(*own_values) ** head.exponent
        if isinstance(head, Likelihood):
            raise Unsupported("two independent copies of one observation would need one name")
        if head == DELTA:
            return sympy.KroneckerDelta(*own_values)
        if head == ORDERED:
            return sympy.Piecewise(
                (1, sympy.And(*map(sympy.Lt, own_values, own_values[1:], strict=False))), (0, True)
            )
        if isinstance(head, MomentHead):
            return self._build_moment(head) ** power
        if isinstance(head, LogPartition):
            return self._get_model(head.label, vertices, names).log_z ** power
        assert isinstance(head, Template)
        args = [self(arg.rename(head.map_slots(vertices)), names) for arg in head.args]
        if isinstance(head, PendingDerivative):
            variable, order, point = head.label
            return Definition("", [variable], args[0]).derivative(order)(point) ** power
        if isinstance(head, Integration):
            return sympy.Integral(args[0], (head.label, *args[1:])) ** power
        assert isinstance(head, Apply)
        return head.label.subs({functions.get_placeholder(k): arg for k, arg in enumerate(args)}) ** power

    def _build_moment(self, head: MomentHead) -> Expr:
        def build_power(copy: Copy) -> Expr:
            return Entry(copy, *[S.One] * len(copy.signal.shape)) ** head.order

        for signal in self.signals:
            if signal.is_planted and get_family_prior(signal.prior) == head.prior:
                return E(build_power(Copy.from_parts(signal, PLANTED)))
        for entry in self.noise_entries:
            if entry.source.law == head.prior:
                sites = (site if site.is_Integer else S.One for site in entry.sites)
                return E(Entry(entry.source, *sites) ** head.order)
        signal = next(signal for signal in self.signals if get_family_prior(signal.assumed) == head.prior)
        return Model(signal).bracket(build_power(Copy.from_parts(signal, 1)))


def _can_be_planted(kind: Family) -> bool:
    source = kind.source
    if isinstance(source, Signal):
        return source.is_planted and get_family_prior(source.prior) == kind.prior
    return not kind.is_signal


def _get_default_name(vertex: FreeVertex) -> Basic:
    is_beyond = isinstance(vertex.kind, SiteRange) and vertex.kind.is_appended
    return vertex.site_range.size + vertex.name if is_beyond else vertex.name


def _find_index_name(letters: str, used_names: set[str]) -> str:
    candidates = (f"{letter}{round_ or ''}" for round_ in count() for letter in letters)
    return next(name for name in candidates if name not in used_names)
