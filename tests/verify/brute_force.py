"""A third evaluator, by plain loops: slow, and too simple to share a fault with the engines."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
import sympy

from derive.expressions import (
    PLANTED,
    Bracket,
    Call,
    Copy,
    Entry,
    Expect,
    LogZ,
    Noise,
    Observation,
    Overlap,
    ParameterEntry,
    SiteSum,
    find_free_sources,
)
from derive.priors import RowPrior


class BruteForceEvaluator:
    """For one signal. A state gives the values of symbols, copies and arrays, and of the other disorder."""

    def __init__(self, sizes, priors, order=5):
        self.sizes, self.priors, self.order = sizes, priors, order

    def list_atoms(self, prior):
        """The (weight, value) pairs of `prior`. A row is a tuple."""
        prior = prior.xreplace(self.priors).xreplace(self.sizes)
        if isinstance(prior, RowPrior):
            return [(float(weight), tuple(map(float, row))) for weight, row in prior.atoms_with_weights]
        return [(float(weight), float(atom)) for weight, atom, _ in prior.components]

    @cache  # noqa: B019
    def list_vectors(self, prior, size):
        choices = product(self.list_atoms(prior), repeat=int(size.xreplace(self.sizes)))
        return [(math.prod(w for w, _ in choice), tuple(x for _, x in choice)) for choice in choices]

    def __call__(self, expr, state):
        if isinstance(expr, Entry | ParameterEntry):
            family, sites = expr.args[0], tuple(int(state.get(site, site)) for site in expr.sites)
            if isinstance(family, Copy):
                return np.array(state[family])[tuple(site - 1 for site in sites)]
            return state["disorder" if isinstance(expr, Entry) else "arrays"](family, sites)
        if isinstance(expr, Overlap):
            return np.mean(np.multiply(state[expr.args[0]], state[expr.args[1]]))
        if isinstance(expr, SiteSum):
            site_tuples = combinations(range(1, int(self(expr.size, state)) + 1), len(expr.indices))
            return sum(
                self(expr.body, state | dict(zip(expr.indices, sites, strict=True))) for sites in site_tuples
            )
        if isinstance(expr, Expect):
            return self.evaluate_expectation(expr.body, state)
        if isinstance(expr, Bracket | LogZ):
            return self.evaluate_gibbs_average(expr, state)
        if isinstance(expr, Call):
            return self.evaluate_call(expr, state)
        if expr.is_Symbol:
            return float(state[expr])
        if expr.is_number:
            return float(expr)
        args = [self(arg, state) for arg in expr.args]
        operations = {
            sympy.Add: sum,
            sympy.Mul: math.prod,
            sympy.Pow: lambda a: a[0] ** a[1],
            sympy.KroneckerDelta: lambda a: 1.0 * (a[0] == a[1]),
        }
        return operations.get(expr.func, lambda a: getattr(np, expr.func.__name__)(a[0]))(args)

    def list_nodes(self, family):
        """The (weight, value) pairs of one entry. Those of an observation lack its likelihood."""
        if isinstance(family, Observation):
            return [(1.0, float(value)) for value in family.values]
        if not family.is_gaussian:
            return self.list_atoms(family.law)
        nodes, weights = np.polynomial.hermite_e.hermegauss(self.order)
        return list(zip(weights / weights.sum(), nodes, strict=True))

    def compute_likelihood(self, entries, state):
        likelihood = 1.0
        for family, sites in (entry for entry in entries if not isinstance(entry[0], Noise)):
            pairs = zip(family.values, family.weights_at(sites), strict=True)
            observed = state["disorder"](family, sites)
            likelihood = likelihood * sum((observed == float(v)) * self(w, state) for v, w in pairs)
        return likelihood

    def evaluate_expectation(self, body, state):
        planted_states = [(1, {})]
        for copy in (source for source in find_free_sources(body) if isinstance(source, Copy)):
            planted_states = [(w, {copy: x}) for w, x in self.list_vectors(copy.prior, copy.signal.size)]
        entries = {}
        probe = state | planted_states[0][1] | {"disorder": lambda *entry: entries.setdefault(entry, 0.0)}
        self(body, probe)
        self.compute_likelihood(list(entries), probe)
        grid = list(product(*(self.list_nodes(family) for family, _ in entries)))
        points = np.array(grid).reshape(len(grid), len(entries), 2)
        values = {entry: points[:, k, 1] for k, entry in enumerate(entries)}
        total = 0
        for weight, planted_state in planted_states:
            drawn = state | planted_state | {"disorder": lambda *entry: values[entry]}
            mass = weight * points[..., 0].prod(1) * self.compute_likelihood(entries, drawn)
            total += np.sum(np.where(mass > 0, mass * self(body, drawn), 0))
        return total

    def evaluate_gibbs_average(self, expr, state):
        [signal] = expr.model.signals
        first = Copy.from_parts(signal, 1)
        weights = [
            (weight * np.exp(self(expr.model.hamiltonian, state | {first: x})), x)
            for weight, x in self.list_vectors(signal.assumed, signal.size)
        ]
        z = sum(weight for weight, _ in weights)
        if isinstance(expr, LogZ):
            return np.log(z)
        replicas = [s for s in find_free_sources(expr.body) if isinstance(s, Copy) and s.label != PLANTED]
        return sum(
            math.prod(weight / z for weight, _ in choice)
            * self(expr.body, state | {r: x for r, (_, x) in zip(replicas, choice, strict=True)})
            for choice in product(weights, repeat=len(replicas))
        )

    def evaluate_call(self, call, state):
        point = {v: self(a, state) for v, a in zip(call.definition.variables, call.arguments, strict=True)}
        if not any(call.orders):
            return self(call.definition.body, state | point)
        [(variable, center)], [order] = point.items(), call.orders

        def differentiate(step, first_offset):
            points = (center + (first_offset - k) * step for k in range(order + 1))
            values = (self(call.definition.body, state | {variable: each}) for each in points)
            return (
                sum((-1) ** k * math.comb(order, k) * value for k, value in enumerate(values)) / step**order
            )

        step = (center or 0.1) * 10 ** (-12 / (order + 2))
        if center == 0 and variable.is_positive:  # forward differences, extrapolated to the step 0
            return 2 * differentiate(step, order) - differentiate(2 * step, order)
        return differentiate(step, order / 2)
