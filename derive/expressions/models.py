"""Models: signals and a Hamiltonian, typed or built from observation channels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sympy import Add, Expr, Mul, S, Symbol, Tuple, log
from sympy.core.symbol import Str

from derive.errors import InputError
from derive.exact import to_exact
from derive.expressions.averages import Bracket, E, GibbsMeasureParts, LogZ, find_free_sources
from derive.expressions.calls import Definition
from derive.expressions.copy_replacement import replace_copies
from derive.expressions.node import find_instances
from derive.expressions.observations import Observation
from derive.expressions.ranges import build_range
from derive.expressions.sums import expand_sum
from derive.expressions.symbols import Index
from derive.expressions.variables import PLANTED, Copy, Entry, Noise, Signal
from derive.priors import Mixture
from derive.priors.rows import get_entry_law
from derive.sympy_protocol import format_text


class ChannelOutput(Definition):
    """The observed value of a `Channel`. It records the noise entry and its amplitude, for derivatives."""

    @property
    def noise(self) -> Entry:
        return self.parts[4]  # type: ignore[no-any-return]

    @property
    def amplitude(self) -> Expr:
        return self.parts[5]


class Channel:
    """The observation `name[sites] = signal + amplitude * noise`, once for each site in the range `over`.

    `channel[i, j]` is an observed entry, and `channel.scalar` the observation of a scalar channel.
    `indices` gives the order of the subscripts, if it is not that of `over`.
    """

    def __init__(
        self,
        name: str,
        signal: Any,
        noise: Entry,
        over: Any = (),
        amplitude: Any = 1,
        *,
        indices: Iterable[Index] = (),
    ) -> None:
        self.name, self.noise, self.over = name, noise, over
        self.signal, self.amplitude = to_exact(signal), to_exact(amplitude)
        self.range = build_range(over)
        sites = self.range.indices
        if not isinstance(noise, Entry) or not isinstance(noise.source, Noise):
            raise InputError(f"the noise of {name} must be one entry of a noise family")
        if (indices := tuple(indices)) and sorted(indices, key=str) != sorted(sites, key=str):
            raise InputError(f"the range of {name} must hold each of its indices once, and no other")
        if not noise.source.is_gaussian:
            hint = "an observation with a finite law is written `observe Y ~ LAW`"
            raise InputError(f"the additive noise of {name} must be Gaussian, not {noise.source.law}; {hint}")
        if sorted(map(str, sites)) != sorted(set(map(str, noise.sites))):
            raise InputError(f"each entry of {name} needs a noise of its own, with the same indices")
        if any(
            s.label != PLANTED if isinstance(s, Copy) else s == noise.source
            for s in find_free_sources(self.signal)
        ):
            raise InputError(f"the signal of {name} can hold neither a replica nor its own noise")
        if find_free_sources(self.amplitude) or self.amplitude.is_zero:
            raise InputError(f"the amplitude of the noise of {name} must be a non-zero constant")
        self.indices = indices or sites
        parts = Definition(name, self.indices, self.signal + self.amplitude * noise).parts
        self.observation = ChannelOutput.from_parts(*parts, noise, self.amplitude)

    def __getitem__(self, sites: Any) -> Expr:
        return self.observation[sites]

    @property
    def scalar(self) -> Expr:
        return self.observation()

    def log_likelihood_ratio(self, unknown: Iterable[Signal]) -> Expr:
        """The term that this channel adds to the Hamiltonian of the `unknown` signals."""
        replicas = {Copy.from_parts(s, PLANTED): Copy.from_parts(s, 1) for s in unknown}
        planted_mean = self.signal / self.amplitude
        replica_mean = replace_copies(planted_mean, replicas)
        return expand_sum(
            self.range, replica_mean * self.noise + replica_mean * planted_mean - replica_mean**2 / 2
        )


class Model(GibbsMeasureParts):
    """A Gibbs measure: the assumed priors of `signals`, weighted by exp(H).

    H is the sum of `terms`, each a `Channel`, an `Observation` or an expression in the first replica. With
    no terms, the bracket is the integral against the prior. `label` is shown as the subscript of brackets.
    """

    def __new__(cls, signals: Signal | Iterable[Signal], *terms: Any, label: Iterable[Any] = ()) -> Model:
        signals = (signals,) if isinstance(signals, Signal) else tuple(signals)
        _require_separate_noises(terms)
        hamiltonian = Add(*(_build_hamiltonian_term(term, signals) for term in terms))
        for source in find_free_sources(hamiltonian):
            if isinstance(source, Copy) and source.signal in signals and source.label > 1:
                raise InputError(f"a Hamiltonian is a function of one replica, but it holds {source}")
        if unbound := sorted(str(s) for s in hamiltonian.free_symbols if isinstance(s, Index)):
            raise InputError(f"the index {unbound[0]} in the Hamiltonian is not summed")
        label_parts = Tuple(*(Str(part) if isinstance(part, str) else to_exact(part) for part in label))
        return cls.from_parts(Tuple(*signals), hamiltonian, label_parts)

    @property
    def noises(self) -> list[Noise]:
        return find_instances(self.hamiltonian, Noise)

    @property
    def observations(self) -> list[Observation]:
        """The observations with a finite law that the Hamiltonian holds."""
        return find_instances(self.hamiltonian, Observation)

    @property
    def log_z(self) -> Expr:
        """The log of the partition function."""
        return LogZ(self)

    def bracket(self, body: Any) -> Expr:
        """The Gibbs bracket <body>."""
        return Bracket(to_exact(body), self)

    def E(self, body: Any) -> Expr:
        """E<body>."""
        return E(self.bracket(body))

    def at(self, values: Mapping[Symbol, Any]) -> Model:
        """The same model at other values of its parameters."""
        result: Model = self.xreplace({symbol: to_exact(value) for symbol, value in values.items()})
        return result

    def __str__(self) -> str:
        names = ", ".join(signal.name for signal in self.signals)
        return f"the prior of {names}" if self.hamiltonian is S.Zero else f"H({names}) = {self.hamiltonian}"


def _require_separate_noises(terms: Sequence[Any]) -> None:
    """The likelihood of an observation takes its noises as known, and that of a channel is not."""
    channels = {term.noise.source: term for term in terms if isinstance(term, Channel)}
    for observation in (term for term in terms if isinstance(term, Observation)):
        if shared := sorted(observation.parents.intersection(channels), key=str):
            channel = channels[shared[0]].name
            raise InputError(
                f"the law of {observation} cannot depend on {channel} or on its noise {shared[0]}"
            )


def _build_hamiltonian_term(term: Any, signals: tuple[Signal, ...]) -> Expr:
    if isinstance(term, Channel):
        return term.log_likelihood_ratio(signals)
    return term.log_likelihood(signals) if isinstance(term, Observation) else to_exact(term)


def counting_measure(spins: Signal) -> Expr:
    """The term n log(count) of a Hamiltonian that makes Z a sum over the configurations of `spins`."""
    if not _has_uniform_prior(spins):
        raise InputError(
            f"a counting measure needs a uniform prior on finitely many values, not {spins.assumed}"
        )
    return Mul(*spins.shape) * log(len(get_entry_law(spins.assumed).support or ()))


def describe_partition_function(model: Model, counted: Sequence[Signal] | None = None) -> str:
    """Says whether Z is an average under the prior or a sum over configurations.

    `counted` lists the signals with the counting measure; by default, those whose term the Hamiltonian holds.
    """
    counted = _find_counted_signals(model) if counted is None else counted
    averaged = ", ".join(signal.name for signal in model.signals if signal not in counted)
    if not counted:
        return f"Z is an average under the prior of {averaged}"
    names, constant = ", ".join(signal.name for signal in counted), Add(*map(counting_measure, counted))
    rest = f", and an average under the prior of {averaged}" if averaged else ""
    term = f"which adds {format_text(constant)} to the Hamiltonian"
    return f"Z is a sum over the configurations of {names}, {term}{rest}"


def _find_counted_signals(model: Model) -> list[Signal]:
    coefficients, counted = dict(model.hamiltonian.as_coefficients_dict()), []
    for signal in filter(_has_uniform_prior, model.signals):
        coefficient, term = counting_measure(signal).as_coeff_Mul()
        if coefficients.get(term, 0) >= coefficient > 0:
            coefficients[term] -= coefficient
            counted.append(signal)
    return counted


def _has_uniform_prior(signal: Signal) -> bool:
    prior = get_entry_law(signal.assumed)
    is_finite = isinstance(prior, Mixture) and prior.support is not None
    return is_finite and len({component.weight for component in prior.components}) == 1
