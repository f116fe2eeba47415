"""Random models and expressions, as derivation files."""

import random
from itertools import product

import numpy as np
from brute_force import BruteForceEvaluator
from gmpy2 import mpq
from sympy import Rational, Tuple

from derive import AnyPrior, finite, parse, text, two_point
from derive.calculus import normal_form
from derive.expressions import Copy, Observation, ParameterArray, find_free_sources, find_instances
from derive.numeric.array_values import get_entry_symbol
from derive.numeric.instances import Instance
from derive.numeric.passes import Program
from derive.numeric.precision import FLOAT64
from derive.priors import RowPrior

PRIORS = ["", "", "", " ~ rademacher", " ~ bernoulli(1/3)", " ~ 1/4 delta(-1) + 1/2 delta(0) + 1/4 delta(1)"]
NEARLY_OPTIMAL = [
    "hamiltonian sum(i, x[i]^2)/1000",
    "hamiltonian b sum(i, x[i])",
    "hamiltonian a sum(i, x[i] X[i])/10^9",
    "hamiltonian sum(i<j, x[i] x[j]^2)/5",
    "hamiltonian b x[1] X[1]",
    "assume x ~ 1/3 delta(-1) + 2/3 delta(1)",
]
CHANNELS = [
    ("observe S[i] = sqrt(b) X[i] + W[i]", "W[{0}]"),
    ("observe S[i] = b X[i]^2 + 2 W[i]", "W[{0}]"),
    ("observe S[i] = sqrt(b) (X[i] + 1) + W[i]", "W[{0}]"),
    ("observe Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j] for i < j", "Z[{0},{1}]"),
    ("observe Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j] for i < j", "Z[{0},{1}]"),
    ("observe Y[i,j] = a X[i] X[j]^2 + Z[i,j] for i < j", "Z[{0},{1}]"),
    ("observe Y[i,j] = sqrt(a/n) X[i] X[j] + Z[i,j]", "Z[{0},{1}]"),
]


ROW_PRIORS = ["", "", " ~ one_hot(k)", " ~ iid(bernoulli(1/3), k)", " ~ iid(any, k)"]
NOISE_LAWS = ["rademacher", "bernoulli(1/3)", "any", "any(mean = 0, variance = 1)"]
# Each has its declarations, the entries of its disorder, and the entries in which it can be differentiated.
WIDER_MODELS = {
    "ranges": [
        (
            ["noise Z", f"observe Y[i,j] = sqrt(a/n) X[i] {factor} + Z[i,j] for {sites}"],
            "Z[{0},{1}]",
            ["Z[1,2]", "Y[1,2]"],
        )
        for sites in ("i <= j", "i != j")
        for factor in ("X[j]", "X[j]^2")
    ],
    "two sizes": [
        (
            [
                "size m",
                "noise Z[m], W[m,n]",
                "observe Y[mu] = sqrt(a/n) sum(i, W[mu,i] X[i]) + Z[mu] for mu in 1..m",
            ],
            "W[1,{0}]",
            ["Y[1]", "W[1,1]"],
        ),
        (
            [
                "size m",
                "noise Z[n,m]",
                "observe Y[i,mu] = sqrt(a/m) X[i] + Z[i,mu] for i in 1..n, mu in 1..m",
            ],
            "Z[{0},m]",
            ["Y[1,1]"],
        ),
    ],
    "rows": [
        (
            ["noise Z", "observe Y[i,j] = sqrt(a/n) sum(c, X[i,c] X[j,c]) + Z[i,j] for i < j"],
            "Z[{0},{1}]",
            ["Y[1,2]"],
        ),
        (["noise Z", "observe Y[i] = sqrt(a) X[i,1] + Z[i]"], "Z[{0}]", ["Y[1]"]),
    ],
    "arrays": [
        (
            ["param s[n]", "noise W", "observe S[i] = sqrt(a s[i]) X[i] + W[i]"],
            "s[{0}] W[{0}]",
            ["s[1]", "S[1]"],
        ),
        (
            ["param D[n,n]", "noise Z", "observe Y[i,j] = sqrt(a) X[i] X[j] + sqrt(D[i,j]) Z[i,j] for i < j"],
            "D[{0},{1}]",
            ["D[1,2]", "Y[1,2]"],
        ),
    ],
    "observations": [
        (["observe G[i,j] ~ bernoulli((1 + a X[i] X[j])/2) for i < j"], "G[1,2]", []),
        (["observe G[i] ~ bernoulli(1/(1 + exp(-a X[i])))"], "G[{0}]", []),
        (
            ["observe G[i] ~ a delta(2) + (1 - a) X[i]^2 delta(1) + (1 - a) (1 - X[i]^2) delta(0)"],
            "G[{0}]",
            [],
        ),
    ],
    "noise laws": [
        (
            [f"noise J ~ {law}", "hamiltonian a sum(i<j, J[i,j] x[i] x[j]) + b sum(i, x[i] X[i])"],
            "J[{0},{1}]",
            ["J[1,2]"],
        )
        for law in NOISE_LAWS
    ],
}


class ClaimGenerator:
    """Gaussian channels on one vector."""

    kind = "gaussian"
    positive_quantity = "E<(x1.x1)^2>"
    errors = ("1/10^9", "1/(100 n^2)", "(n - 1) (n - 2)/1000", "a b/10^15")

    def __init__(self, seed):
        self.random = random.Random(seed)
        choose = self.random.choice
        channels = [choose(CHANNELS[:3]), choose(CHANNELS[3:])]
        channels = choose([channels, channels[:1], channels[1:], channels[1:]])
        self.noises = [noise for _, noise in channels]
        self.header = [f"signal x[n]{choose(PRIORS)}", "param a, b", "noise Z, W", *(c for c, _ in channels)]
        if self.random.random() < 0.35:
            self.header.append(choose(NEARLY_OPTIMAL))

    def build_file(self, *statements):
        return "\n".join([*self.header, *statements])

    def draw_entry(self, sites):
        choose = self.random.choice
        if self.random.random() < 0.2:
            return choose(self.noises).format(
                *(sites if len(sites) == 2 else (sites[0], choose([sites[0], 2])))
            )
        return f"{choose(['x1', 'x1', 'x2', 'x3', 'X', 'X'])}[{choose(sites)}]{choose(['', '', '', '^2'])}"

    def draw_factor(self):
        choose = self.random.choice
        shape = choose(["overlap", "overlap", "site", "sum", "sum", "pairs"])
        if shape == "overlap":
            return f"({choose(['x1', 'x2'])}.{choose(['x1', 'x2', 'x3', 'X'])})"
        sites = {"site": choose([[1], [1], [1, 2]]), "sum": ["i"], "pairs": ["i", "j"]}[shape]
        entries = [self.draw_entry(sites) for _ in range(choose([1, 2, 2, 3]))]
        if shape == "site":
            return " ".join(entries)
        return f"sum({'<'.join(sites)}, {' '.join(f'x1[{s}]' for s in sites[1:])} {' '.join(entries)})"

    def draw_bracket(self, factors):
        return f"<{' '.join(self.draw_factor() for _ in range(factors))}>"

    def draw_expression(self):
        choose = self.random.choice
        one, two = self.draw_bracket(1), self.draw_bracket(choose([1, 2]))
        return choose(
            [
                f"E[{two}]",
                f"E[{two}]",
                f"E[{one} {self.draw_bracket(1)}]",
                f"E[{one}] E[{self.draw_bracket(1)}]",
                f"diff(E[{one}], {choose('ab')})",
                f"diff(E[logZ], {choose('ab')}, {choose([1, 2])})",
                f"E[logZ {one}]",
                f"E[{one} tanh(<x1.X>/4)]",
                f"diff({one}, {choose('ab')})",
                two,
                f"sum(k, E[<x[k]> {one}] E<x[k] X[k]>)",
                f"E<({self.draw_factor()} - E[{one}])^2>",
            ]
        )


class WiderClaimGenerator(ClaimGenerator):
    """One of `WIDER_MODELS`, with every kind of range, the last site, entry derivatives and series."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        choose = self.random.choice
        self.kind = list(WIDER_MODELS)[seed % len(WIDER_MODELS)]
        declarations, noise, self.targets = choose(WIDER_MODELS[self.kind])
        self.noises = [noise]
        signal = f"signal x[n]{choose(PRIORS[3:] if self.kind == 'observations' else PRIORS)}"
        if self.kind == "rows":
            explicit = "signal x[n,2] ~ 1/4 delta(1, 0) + 3/4 delta(-1/2, 1)"
            signal = choose([explicit, *(f"signal x[n,k]{prior}" for prior in ROW_PRIORS)])
            self.positive_quantity = "E<sum(i, sum(c, x1[i,c]^2))>"
            self.errors += () if signal == explicit else ("(k - 1)/1000", "(k - n)/1000")
        if self.kind == "two sizes":
            self.errors += ("max(m - n, 0)/1000", "max(n - m, 0)/1000")
        self.header = [signal, "param a in (0, 1)", "param b", *declarations]
        if self.kind != "rows" and self.random.random() < 0.25:
            self.header.append(choose(NEARLY_OPTIMAL[:2]))

    def draw_entry(self, sites):
        entry = super().draw_entry(sites)
        has_column = self.kind == "rows" and entry[0] in "xX"
        return entry.replace("]", f",{self.random.choice([1, 1, 2])}]") if has_column else entry

    def draw_factor(self):
        choose = self.random.choice
        template, sites = choose(
            [
                ("{}", [1]),
                ("{}", ["n"]),
                ("{}", [1, "n"]),
                ("sum(i in 1..n, {})", ["i"]),
                ("sum(i in 1..n for i != 1, {})", ["i"]),
                ("sum(i <= j in 1..n, {})", ["i", "j"]),
                ("sum(i != j in 1..n, {})", ["i", "j"]),
                ("sum(i in 1..n, sum(j in 1..n for j < i, {}))", ["i", "j"]),
            ]
        )
        if self.random.random() < 0.3:
            first, second = choose(["x1", "x2"]), choose(["x1", "x2", "X"])
            return (
                f"sum(i, sum(c, {first}[i,c] {second}[i,c]))"
                if self.kind == "rows"
                else f"({first}.{second})"
            )
        return template.format(" ".join(self.draw_entry(sites) for _ in range(choose([1, 2, 2]))))

    def draw_expression(self):
        choose = self.random.choice
        one, two = self.draw_bracket(1), self.draw_bracket(choose([1, 2]))
        expressions = [
            f"E[{two}]",
            f"E[{one} {self.draw_bracket(1)}]",
            f"diff(E[{one}], a)",
            "diff(E[logZ], a)",
            f"diff({one}, a)",
            f"E[logZ {one}]",
            f"series(E[logZ], a, 0, {choose([2, 3])})",
        ]
        for target in self.targets:
            expressions += [f"diff({one}, {target})", f"E[diff(logZ, {target}, {choose([1, 2])})]"]
        return choose(expressions)


def build_derived_claim(seed, generator_type=ClaimGenerator):
    """A generator, one of its expressions, and the text of that expression's normal form."""
    generator = generator_type(seed)
    left = generator.draw_expression()
    [shown] = parse(generator.build_file(f"show {left}")).claims
    return generator, left, text(normal_form(shown.objects[0]))


def build_false_claim(seed, generator_type=ClaimGenerator):
    """A file whose one claim is off by a small multiple of a positive quantity."""
    generator, left, right = build_derived_claim(seed, generator_type)
    error = generator.random.choice(generator.errors)
    return generator.build_file(f"check {left} = {right} + {error} {generator.positive_quantity}")


def compute_brute_force_error(seed, generator_type=ClaimGenerator):
    """The relative error, against plain loops at n = 2, of the normal form and of the numerical engine."""
    generator = generator_type(seed)
    [left] = parse(generator.build_file(f"show {generator.draw_expression()}")).claims[0].objects
    right = normal_form(left)
    values = {"n": 2, "k": 2, "m": 1, "a": "1/25", "b": "3/100"}
    symbols = {symbol: Rational(values[symbol.name]) for symbol in Tuple(left, right).free_symbols}
    sizes = {symbol: value for symbol, value in symbols.items() if symbol.is_integer}
    priors = {prior: get_example_prior(prior) for prior in find_instances(left, AnyPrior)}
    evaluate = BruteForceEvaluator(sizes, priors)
    state = symbols | {
        "disorder": get_disorder_value,
        "arrays": lambda _, sites: float(get_array_value(sites)),
    }
    for copy in find_instances(left, Copy):
        state[copy] = (evaluate.list_atoms(copy.prior)[-1][1],) * 2
    with np.errstate(all="ignore"):  # an impossible observation has no posterior
        expected, results = evaluate(left, state), [evaluate(right, state)]
    if not find_free_sources(left):
        parameters = {symbol: value for symbol, value in symbols.items() if symbol not in sizes}
        for array in find_instances(left, ParameterArray):
            all_sites = product((1, 2), repeat=len(array.shape))
            parameters |= {get_entry_symbol(array, sites): get_array_value(sites) for sites in all_sites}
        instance = Instance(
            tuple((symbol, int(size)) for symbol, size in sizes.items()),
            tuple(priors.items()),
            tuple((symbol, mpq(str(value))) for symbol, value in parameters.items()),
        )
        _, [[reading]] = next(Program([left], instance).generate_readings([instance], FLOAT64, 5, 1e8))
        results.append(reading.value)
    return np.max([abs(expected - result) for result in results]) / (1e-2 + abs(expected))


def get_example_prior(prior):
    if isinstance(prior, RowPrior):
        return finite({("-1/2", 1): "1/3", (1, "1/4"): "2/3"})
    return finite({"-1/2": "1/3", 1: "2/3"}) if prior.moment(2) is None else two_point("1/5")


def get_disorder_value(family, sites):
    if isinstance(family, Observation):
        return 1.0
    return 0.3 * sum(sites) - 0.7 * sites[0] ** 2 + (family.name == "W")


def get_array_value(sites):
    return Rational(3 * sites[0] + sites[-1] ** 2, 8)
