"""Numbers the distinct models and definitions that have the same symbol in one output."""

from collections.abc import Callable, Iterator

from sympy import Expr

from derive.expressions import Definition, Model, Observation, Source

_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")


def format_roman(number: int) -> str:
    tens, units = divmod(number, 10)
    return "X" * tens + _ROMAN_UNITS[units]


class NameDisambiguator:
    """The models and definitions that one output has printed so far."""

    def __init__(self) -> None:
        self._objects: dict[Model | Definition, None] = {}
        self._observations: set[Observation] = set()
        self._numbers_by_symbol: dict[tuple[bool, str], dict[Model | Definition, int]] = {}

    def register_symbol(self, obj: Model | Definition, symbol: str) -> int:
        """Record that `obj` prints as `symbol`. Returns its number, from 1, among the objects that do."""
        self._objects[obj] = None
        numbers = self._numbers_by_symbol.setdefault((isinstance(obj, Model), symbol), {})
        return numbers.setdefault(obj, len(numbers) + 1)

    def register_law(
        self, observation: Observation, format_event: Callable[[Expr, Expr, list[Source]], str]
    ) -> None:
        """Record the probability of each value of `observation` as a definition, for a glossary.

        `format_event` prints it from the entry, the value and the parents. A Bernoulli law needs one value.
        """
        if observation in self._observations:
            return
        self._observations.add(observation)
        entry, parents = observation[observation.indices], sorted(observation.parents, key=str)
        for value, weight in zip(observation.values, observation.weights, strict=True):
            if value != 0 or set(observation.values) != {0, 1}:
                symbol = format_event(entry, value, [*parents])
                self._objects[Definition(symbol, (), weight, symbol)] = None

    def iterate_registered(self) -> Iterator[Model | Definition]:
        """The registered objects in order, including those that are registered during the iteration."""
        yielded_count = 0
        while pending := list(self._objects)[yielded_count:]:
            yielded_count += len(pending)
            yield from pending
