"""Claims: statements under an id, and the other entries of a suite."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from sympy import Basic, Expr

from derive.claims.conditions import DomainCondition
from derive.claims.orders import split_order_bounds
from derive.claims.statements import Statement
from derive.errors import InputError

Kind = Literal["claim", "erratum", "definition", "untested", "show"]
Origin = Literal["text", "transcription", "either"]
type Justifications = str | Claim | Iterable[str | Claim]

NUMERICS = "numerics"
NAMED_INEQUALITIES = (
    "jensen", "cauchy-schwarz", "hoelder", "triangle", "poincare", "efron-stein", "pinsker", "conditioning",
    "fenchel-young",
)  # fmt: skip
_SPELLINGS = frozendict({"holder": "hoelder"} | {name: name for name in (NUMERICS, *NAMED_INEQUALITIES)})
# Pickle recurses once for each level of lemmas; at every multiple of this depth it iterates instead.
_PICKLE_RECURSION_DEPTH = 32


@dataclass(frozen=True, eq=False)
class Claim:
    """One entry of a suite. Build it with `claim`, `erratum`, `definition`, `untested` or `show`."""

    id: str
    kind: Kind = "claim"
    statements: tuple[Statement, ...] = ()
    given: tuple[Basic, ...] = ()  # SymPy inequalities on parameters, sizes and free indices
    also: tuple[str, ...] = ()
    note: str = ""
    objects: tuple[Any, ...] = ()  # what a definition defines, or what `show` derives
    corrected: Claim | None = None
    effect: str = ""  # of an erratum, on the theorems
    origin: Origin = "text"  # of an erratum: the source document, or the copy that the suite was written from
    abbreviations: tuple[Expr, ...] = ()  # named quantities in which to write a residual
    place: str = ""  # file and line
    affects: str = ""  # of an erratum that changes a numbered statement: which, and how
    by: tuple[str, ...] = ()  # "numerics", names of inequalities, and the ids of `lemmas`
    lemmas: tuple[Claim, ...] = field(default=(), repr=False)  # each of kind "claim"
    domain_conditions: tuple[DomainCondition, ...] = field(default=(), repr=False)
    reading: str = ""  # of a display: the formula as read, in the language of derivation files
    unreadable: str = ""  # of a display that was not read: file, line, column and cause
    link_places: tuple[str, ...] = ()  # of a display: file and line of each relation
    notation: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # of a display: LaTeX, by name
    _lemma_depth: int = field(default=0, init=False, repr=False)

    def __post_init__(self) -> None:
        depth = max((lemma._lemma_depth + 1 for lemma in self.lemmas), default=0)
        object.__setattr__(self, "_lemma_depth", depth)

    @property
    def accepts_evidence(self) -> bool:
        """Whether the author accepts the verdict `evidence`."""
        return self._has_keyword(NUMERICS)

    @property
    def named_inequalities(self) -> tuple[str, ...]:
        """The members of `NAMED_INEQUALITIES` that `by` lists as hints."""
        return tuple(name for name in NAMED_INEQUALITIES if self._has_keyword(name))

    @property
    def ids(self) -> tuple[str, ...]:
        return self.id, *self.also

    def list_dependencies(self) -> list[Claim]:
        """The direct and indirect lemmas, each once and after its own lemmas."""
        found: dict[int, Claim] = {}
        pending = list(self.lemmas)
        while pending:
            lemma = pending.pop()
            if id(lemma) not in found:
                found[id(lemma)] = lemma
                pending += lemma.lemmas
        return sorted(found.values(), key=lambda lemma: lemma._lemma_depth)

    def _has_keyword(self, keyword: str) -> bool:
        """Whether `by` lists `keyword` other than as the id of a lemma."""
        return self.by.count(keyword) > sum(lemma.id == keyword for lemma in self.lemmas)

    def _get_own_fields(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init and f.name != "lemmas"}

    def __hash__(self) -> int:
        return hash((self.id, self.kind, self.statements, self.given, self.by))

    def __eq__(self, other: object) -> bool:
        """Compares each pair of lemmas once, without recursion."""
        if not isinstance(other, Claim):
            return NotImplemented
        compared: set[tuple[int, int]] = set()
        pending = [(self, other)]
        while pending:
            first, second = pending.pop()
            if first is second or (id(first), id(second)) in compared:
                continue
            if len(first.lemmas) != len(second.lemmas) or first._get_own_fields() != second._get_own_fields():
                return False
            compared.add((id(first), id(second)))
            pending += zip(first.lemmas, second.lemmas, strict=True)
        return True

    def __reduce__(self) -> tuple[Callable[..., Claim], tuple[object, ...]]:
        if self._lemma_depth % _PICKLE_RECURSION_DEPTH:
            preloaded = [max(self.lemmas, key=lambda lemma: lemma._lemma_depth)]
        else:
            preloaded = self.list_dependencies()
        return _restore_claim, (preloaded, self.lemmas, self._get_own_fields())


def _restore_claim(preloaded: list[Claim], lemmas: tuple[Claim, ...], own_fields: dict[str, Any]) -> Claim:
    """`preloaded` only fixes the order in which pickle visits the lemmas."""
    return Claim(lemmas=lemmas, **own_fields)


def claim(
    id: str,
    *statements: Statement,
    given: Iterable[Basic] = (),
    by: Justifications = (),
    also: Iterable[str] = (),
    note: str = "",
) -> Claim:
    """All of `statements` hold, for every size, prior, function and parameter that `given` allows.

    `by` lists earlier claims to use as lemmas, names from `NAMED_INEQUALITIES`, and "numerics", which
    accepts the verdict `evidence`.
    """
    if not statements or not all(isinstance(statement, Statement) for statement in statements):
        raise InputError(f"the claim {id} needs statements such as equal(a, b); Python's == and Eq are none")
    parts = tuple(part for statement in statements for part in split_order_bounds(statement))
    entries = dict.fromkeys(map(resolve_justification, [by] if isinstance(by, str | Claim) else by))
    return Claim(
        id,
        "claim",
        parts,
        tuple(given),
        _to_tuple(also),
        note,
        by=tuple(entry if isinstance(entry, str) else entry.id for entry in entries),
        lemmas=tuple(entry for entry in entries if isinstance(entry, Claim)),
    )


def resolve_justification(entry: str | Claim) -> str | Claim:
    """One entry of `by`: a keyword in its standard spelling, or the claim that serves as a lemma."""
    if isinstance(entry, Claim):
        lemma = entry.corrected or entry
        if lemma.kind != "claim":
            raise InputError(f"{entry.id} is of kind `{entry.kind}`, so it cannot be a lemma")
        return lemma
    if not isinstance(entry, str) or entry not in _SPELLINGS:
        keywords = ", ".join((NUMERICS, *NAMED_INEQUALITIES))
        raise InputError(f"`by` takes Claim objects and the names {keywords}; not {entry!r}")
    return _SPELLINGS[entry]


def erratum(
    printed: Claim,
    *corrected: Statement,
    effect: str,
    given: Iterable[Basic] | None = None,
    by: Justifications | None = None,
    origin: Origin = "text",
    affects: str = "",
) -> Claim:
    """The `printed` claim is false and `corrected` holds, by default with the same `given` and `by`.

    If that changes what a theorem or lemma states, `affects` says how, as in "Lemma 2 needs p > 1."
    """
    correction = claim(printed.id, *corrected, given=printed.given if given is None else given, by=by or ())
    if by is None:
        correction = replace(correction, by=printed.by, lemmas=printed.lemmas)
    return replace(
        printed, kind="erratum", corrected=correction, effect=effect, origin=origin, affects=affects
    )


def definition(id: str, *objects: Any, also: Iterable[str] = (), note: str = "") -> Claim:
    """Records the expressions, definitions, models or priors that a document introduces under `id`."""
    if not objects:
        raise InputError(f"the definition {id} defines nothing")
    return Claim(id, "definition", objects=objects, also=_to_tuple(also), note=note)


def untested(id: str, reason: str, also: Iterable[str] = ()) -> Claim:
    """A statement that the suite does not settle."""
    return Claim(id, "untested", also=_to_tuple(also), note=reason)


def show(id: str, expr: Expr) -> Claim:
    """Asks for the normal form of `expr`."""
    return Claim(id, "show", objects=(expr,))


def _to_tuple(ids: Iterable[str]) -> tuple[str, ...]:
    return (ids,) if isinstance(ids, str) else tuple(ids)
