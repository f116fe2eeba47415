"""The wording that readers see for the rules whose names describe their implementation."""

import re

_LABELS = frozendict(
    {
        "sifting on a finite support": "sum over the atoms of the prior",
        "ordered sums": "symmetry in the summed indices",
        "finite support": "possible values of an entry",
        "zero or one": "an indicator is 0 or 1",
    }
)
_RULE_NAME = re.compile("|".join(_LABELS))


def format_rule_names(names: str) -> str:
    """Return `names`, the name of a rule or a list of names, in the wording for readers."""
    return _RULE_NAME.sub(lambda match: _LABELS[match[0]], names)
