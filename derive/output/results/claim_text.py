"""The parts of a claim as plain text."""

from collections.abc import Iterable

from sympy import Basic, Tuple

from derive.claims import Claim
from derive.expressions import LogZ, describe_partition_function
from derive.expressions.node import find_instances
from derive.output.claim_conditions import join_conditions, list_claim_conditions
from derive.output.name_disambiguation import NameDisambiguator
from derive.output.text import text

_AVERAGE_SENTENCE = "Z is an average under the prior"


def format_statement(parts: Iterable[Basic | str], names: NameDisambiguator | None = None) -> str:
    """The `parts` of `Statement.display` on one line. `names` marks objects that would print alike."""
    pieces = (part if isinstance(part, str) else text(part, names) for part in parts)
    return "".join(piece if piece in (",", ";") else f" {piece}" for piece in pieces)[1:]


def format_conditions(claim: Claim, include_default_ranges: bool = True) -> str:
    """The ranges of the parameters of `claim`, its `given`, and the constraints on its priors."""
    return format_statement(join_conditions(list_claim_conditions(claim, include_default_ranges)))


def describe_partition_functions(claims: Iterable[Claim]) -> list[str]:
    """The distinct normalizations of the partition functions whose logarithm occurs in `claims`."""
    parts = [
        part
        for claim in claims
        for owner in filter(None, [claim, claim.corrected])
        for group in [owner.objects, *(statement.display() for statement in owner.statements)]
        for part in group
        if isinstance(part, Basic)
    ]
    models = dict.fromkeys(log_z.model for log_z in find_instances(Tuple(*parts), LogZ))
    sentences = list(dict.fromkeys(map(describe_partition_function, models)))
    averages = [sentence for sentence in sentences if sentence.startswith(_AVERAGE_SENTENCE)]
    sums = [sentence for sentence in sentences if sentence not in averages]
    if len(averages) > 1:  # they differ only in the names of the signals
        return [*sums, f"Otherwise {_AVERAGE_SENTENCE}" if sums else _AVERAGE_SENTENCE]
    return sentences
