"""The label of a step: its rules, and the variables involved as they stand in the formulas around it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sympy import Basic, Expr, Symbol, Tuple

from derive.calculus.rules import registry
from derive.claims import Step
from derive.expressions import PLANTED, Copy, Entry, Index, Noise, Signal, find_instances
from derive.output.rule_labels import format_rule_names


class RuleUse(NamedTuple):
    """The `name` of a rule, and the `detail` that the engine recorded for one application."""

    name: str
    detail: str = ""

    @property
    def is_substitution(self) -> bool:
        """Whether the rule only evaluated a finished derivative at its point."""
        return _SUBSTITUTION.fullmatch(self.detail) is not None


_NOISE_RULE_NAMES = registry.INTEGRATE_BY_PARTS.name, registry.GAUSSIAN_MGF.name
DERIVATIVE_RULE_NAMES = registry.DIFFERENTIATE.name, registry.DIFFERENTIATE_CHANNEL.name
_SUBSTITUTION = re.compile(r"at (\S+) = (.*)")
_EXCHANGE = re.compile(r".* and a replica of (.*)")


def build_step(uses: Sequence[RuleUse], previous: Expr, result: Expr) -> Step:
    """The step from `previous` to `result`. It names variables only if all `uses` are of one rule."""
    names = list(dict.fromkeys(use.name for use in uses))
    details = [_restate_detail(use, previous, result) for use in uses] if len(names) == 1 else []
    if names[0] in _NOISE_RULE_NAMES:
        details.sort(key=lambda entry: (-entry.count(","), entry))
    is_substitution = [use.is_substitution for use in uses]
    if details and all(is_substitution):
        return Step("substitute", _join_distinct(details), result)
    details = [detail for detail, is_skipped in zip(details, is_substitution, strict=False) if not is_skipped]
    return Step(join_rule_names(names), _join_distinct(details), result)


def join_rule_names(labels: Iterable[str]) -> str:
    """Join `labels`, each a rule name or a list of them, without repeating a name."""
    return _join_distinct(name for label in labels for name in re.split(r", | and (?=Nishimori)", label))


def describe_support(expr: Basic) -> str:
    """The identity that lowers the powers of an entry in `expr`, such as "x[i]^2 = 1"."""
    entries = [entry for entry in find_instances(expr, Entry) if isinstance(entry.source, Copy)]
    signals = dict.fromkeys(entry.source.signal for entry in entries if entry.source.prior.support)
    if len(signals) != 1:
        return format_rule_names(registry.FINITE_SUPPORT.name)
    entry = min(
        (entry for entry in entries if entry.source.signal in signals),
        key=lambda entry: (entry.source.label != 1, *_get_entry_key(entry)),
    )
    name, support = _format_entry(entry), set(entry.source.prior.support)
    if support in ({-1, 1}, {0, 1}):
        return f"{name}^2 = {name if 0 in support else 1}"
    return f"possible values of {name}"


def _restate_detail(use: RuleUse, previous: Expr, result: Expr) -> str:
    formulas = Tuple(previous, result)
    if use.name in _NOISE_RULE_NAMES:
        return _find_noise_entry(use.detail, previous, result)
    if use.name in DERIVATIVE_RULE_NAMES:
        substitution = _SUBSTITUTION.fullmatch(use.detail)
        name = substitution[1] if substitution else use.detail
        visible_names = {symbol.name for symbol in find_instances(formulas, Symbol)}
        # The engine primes a variable whose name is also free in the point of evaluation.
        stated_name = name if name in visible_names else name.rstrip("'")
        has_simple_value = substitution and substitution[2].isalnum()
        value = f" = {substitution[2]}" if substitution and has_simple_value else ""
        return stated_name + value if stated_name in visible_names else ""
    if exchange := _EXCHANGE.fullmatch(use.detail):
        signals = {signal.name: signal for signal in find_instances(formulas, Signal)}
        names = sorted(signals.keys() & exchange[1].split(", "))
        planted = ", ".join(str(Copy.from_parts(signals[name], PLANTED)) for name in names)
        return f"{planted} and a replica of {', '.join(names)}" if names else ""
    return "" if use.name in (registry.PRIOR_MOMENTS.name, registry.FINITE_SUPPORT.name) else use.detail


def _find_noise_entry(detail: str, *formulas: Expr) -> str:
    """The entry of the noise that `detail` names, with the indices that it has in `formulas`."""
    name, _, sites = detail.partition("[")
    site_count = len(sites.split(",")) if sites else 0
    visible = [entry for formula in formulas for entry in _list_visible_entries(formula)]
    for entries in (visible, find_instances(Tuple(*formulas), Entry)):
        if matches := [
            entry
            for entry in entries
            if isinstance(entry.source, Noise) and (entry.source.name, len(entry.sites)) == (name, site_count)
        ]:
            return _format_entry(min(matches, key=_get_entry_key))
    return ""


def _list_visible_entries(expr: Basic) -> list[Entry]:
    """The entries that a printed `expr` shows: those outside its Hamiltonians and abbreviations."""
    if isinstance(expr, Entry):
        return [expr]
    parts = [expr.body] if getattr(expr, "name", None) == "" else expr.args
    return [entry for part in parts for entry in _list_visible_entries(part)]


def _get_entry_key(entry: Entry) -> tuple[bool, str]:
    return not all(isinstance(site, Index) for site in entry.sites), str(entry.sites)


def _format_entry(entry: Entry) -> str:
    source = entry.source
    name = source.signal.name if isinstance(source, Copy) and source.label == 1 else str(source)
    return f"{name}[{','.join(map(str, entry.sites))}]" if entry.sites else name


def _join_distinct(texts: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(filter(None, texts)))
