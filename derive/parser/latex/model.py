"""One model of a manuscript: its comments and displays, through the parser of derivation files, to claims."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sympy import Basic, Expr, S, Tuple

from derive.claims import Claim
from derive.errors import InputError
from derive.expressions import Bracket, LogZ, Model, find_instances, get_bounds
from derive.output.text import text
from derive.parser.file_reader import declare_names, parse_source
from derive.parser.latex.author_notation import collect_notation
from derive.parser.latex.directives import Convention, DisplayRequest, FileStatement, ModelSection
from derive.parser.latex.displays import DisplayTranslator, TranslatedStatement, has_relation, prepare_layout
from derive.parser.latex.fragments import make_read_error
from derive.parser.latex.generated_source import GeneratedLine, GeneratedSource
from derive.parser.latex.layout import Label, find_labels
from derive.parser.latex.patterns import ReadRule
from derive.parser.latex.tokens import TexToken
from derive.parser.latex.vocabulary import Vocabulary
from derive.parser.prior_builder import parse_number
from derive.parser.source import LocatedError

_CLAIM_STATEMENT = re.compile(r"(check|show)\b([^:=<>]*:)?")
_BY_CLAUSE = re.compile(r"\sby\s+([^()\[\]=<>]+)$")


@dataclass
class ClaimDraft:
    """A claim whose id may still clash, and whose `by` clause is not resolved."""

    claim: Claim
    by: str = ""
    comment: TexToken | None = None  # that holds `by`


@dataclass
class _Entry:
    """A display, or a statement of a comment, with what became of it."""

    token: TexToken
    request: DisplayRequest | None = None
    labels: list[Label] = field(default_factory=list)
    by: str = ""
    lines: list[GeneratedLine] = field(default_factory=list)
    built: list[tuple[GeneratedLine, Claim]] = field(default_factory=list)
    error: LocatedError | None = None


class ModelReader:
    def __init__(self, section: ModelSection, name: str) -> None:
        self.understood: list[str] = []
        self.skipped_count = 0  # displays with no relation
        self._section, self._name = section, name
        self._entries: list[_Entry] = []
        self._hamiltonian: _Entry | None = None
        statements = [item for item in section.items if isinstance(item, FileStatement)]
        lines = [
            GeneratedLine(each.text, each) for each in statements if not _CLAIM_STATEMENT.match(each.text)
        ]
        self._vocabulary = Vocabulary(declare_names(GeneratedSource(lines, name)))
        for statement in statements:
            self._vocabulary.record_statement(statement.text)

    def read_claims(self) -> list[ClaimDraft]:
        vocabulary = self._vocabulary
        for item in self._section.items:
            match item:
                case Convention("dot", value):
                    vocabulary.dot = value
                case Convention():
                    vocabulary.has_superscript_replicas = True
                case ReadRule():
                    vocabulary.add_rule(item)
                case FileStatement():
                    self._add_statement(item)
                case DisplayRequest():
                    self._add_display(item)
        model = self._build_claims()
        notation = collect_notation(vocabulary, self._section.macros)
        for entry in self._entries:
            entry.error = entry.error or self._find_measure_error(entry, model) or _find_range_error(entry)
        return [
            replace(draft, claim=replace(draft.claim, notation=notation))
            for entry in self._entries
            for draft in _create_drafts(entry)
        ]

    def _add_statement(self, statement: FileStatement) -> None:
        entry, typed = _Entry(statement.token), statement.text
        if (
            typed.startswith("check")
            and not self._vocabulary.get_kind("by")
            and (by := _BY_CLAUSE.search(typed))
        ):
            entry.by, typed = by[1], typed[: by.start()]
        entry.lines.append(GeneratedLine(typed, statement))
        self._entries.append(entry)

    def _add_display(self, request: DisplayRequest) -> None:
        display = request.display
        assert display is not None
        entry = _Entry(
            display.opener, request, [Label(name, 0) for name in find_labels(display.tokens)], request.by
        )
        try:
            if request.kind == "hamiltonian":
                earlier, self._hamiltonian = self._hamiltonian, entry
                if earlier:
                    cause = f"this model has a Hamiltonian at {earlier.token.place}"
                    raise display.opener.make_error(f"{cause}; `% derive: reset` starts a new model")
            layout = prepare_layout(display)
            entry.labels = list(layout.labels)
            if not has_relation(layout):
                if request.comment:
                    raise display.opener.make_error(
                        "the comment before this display needs a relation, and it has none"
                    )
                self.skipped_count += 1
                return
            statements = DisplayTranslator(self._vocabulary, request.kind, request.given).translate(
                layout, display.environment
            )
        except LocatedError as error:
            entry.error = error
        else:
            for number, statement in enumerate(statements):
                title = f"check display {len(self._entries)}.{number}: " * (statement.keyword == "check")
                entry.lines.append(GeneratedLine(title + statement.text, statement))
        self._entries.append(entry)

    def _build_claims(self) -> Model:
        """Parses all the lines as one derivation file, and gives each entry its claims or its error."""
        owners = [(entry, line) for entry in self._entries for line in entry.lines]
        source = GeneratedSource([line for _, line in owners], self._name)
        errors: dict[int, LocatedError] = {}

        def record_error(offset: int, error: LocatedError) -> None:
            errors.setdefault(source.get_index(offset), error)

        derivation = parse_source(source, record_error)
        claims = iter(derivation.claims)
        self.understood += derivation.understood
        for index, (entry, line) in enumerate(owners):
            origin = line.origin
            if error := errors.get(index):
                if isinstance(origin, FileStatement) and not self._has_unread_definition():
                    raise error
                if isinstance(origin, TranslatedStatement) and origin.is_optional:
                    continue
                reading = f" (read as `{origin.text}`)" if isinstance(origin, TranslatedStatement) else ""
                error.args = (str(error).replace(error.cause, error.cause + reading, 1),)
                entry.error = entry.error or error
                if line.text.startswith("hamiltonian"):
                    self._hamiltonian = entry
            elif _CLAIM_STATEMENT.match(line.text):
                entry.built.append((line, next(claims)))
            elif (
                isinstance(origin, TranslatedStatement) and origin.keyword == "let" and not origin.is_optional
            ):
                self.understood.append(origin.text)
        return derivation.model

    def _has_unread_definition(self) -> bool:
        """If so, a comment that fails may be right in itself, and must not stop the other claims."""
        return any(
            not symbol.name for symbols in self._vocabulary.definitions.values() for symbol in symbols
        ) or any(
            entry.error and any(line.text.startswith("let") for line in entry.lines)
            for entry in self._entries
        )

    def _find_measure_error(self, entry: _Entry, model: Model) -> LocatedError | None:
        """An error if a bracket of `entry` is not known to be that of `model`."""
        for line in entry.lines:
            parameters = (
                line.origin.bracket_parameters if isinstance(line.origin, TranslatedStatement) else {}
            )
            known = {str(symbol) for symbol in model.free_symbols} if parameters else set()
            is_model_complete = not (self._hamiltonian and self._hamiltonian.error)
            if is_model_complete and (foreign := [name for name in parameters if name not in known]):
                cause = f"names another measure, since the model does not depend on {foreign[0]}"
                return make_read_error([parameters[foreign[0]]], cause)
        if self._hamiltonian and self._hamiltonian.error:
            parts = (part for _, claim in entry.built for part in _list_expressions(claim))
            if find_instances(Tuple(*parts), Bracket | LogZ):
                return entry.token.make_error(
                    f"this needs the Hamiltonian at {self._hamiltonian.token.place}, which was not read"
                )
        return None


def _find_range_error(entry: _Entry) -> LocatedError | None:
    """An error if a display states a range that exceeds the declared one, where nothing would be checked."""
    for line, claim in entry.built:
        bounds = line.origin.stated_bounds if isinstance(line.origin, TranslatedStatement) else ()
        symbols = {str(s): s for s in Tuple(*_list_expressions(claim)).free_symbols} if bounds else {}
        for name, lower, upper, atom in bounds:
            if name in symbols and not symbols[name].is_integer:
                low, high = get_bounds(symbols[name])
                if (_parse_limit(lower, low) - low).is_extended_negative or (
                    _parse_limit(upper, high) - high
                ).is_extended_positive:
                    declared = f"`param {name} in ({text(low)}, {text(high)})`"
                    return atom.make_error(f"this range reaches beyond {declared}; widen that declaration")
    return None


def _parse_limit(limit: str, default: Expr) -> Expr:
    """A limit that is no number counts as `default`, or as minus infinity if it has a minus sign."""
    if limit == "oo":
        return S.Infinity
    try:
        return parse_number(limit)
    except InputError:
        return S.NegativeInfinity if limit.startswith("-") else default


def _list_expressions(claim: Claim) -> list[Basic]:
    parts = (*claim.objects, *(part for statement in claim.statements for part in statement.display()))
    return [part for part in parts if isinstance(part, Basic)]


def create_unreadable_claim(claim: Claim, error: LocatedError) -> Claim:
    """`claim` without its content. Its verdict is `undecided`, for the cause of `error`."""
    reason = str(error).partition("\n")[0]
    reason += "" if "% derive: skip" in reason else ". To leave it out, write `% derive: skip` before it"
    return Claim(claim.id, also=claim.also, place=claim.place, unreadable=reason)


def _create_drafts(entry: _Entry) -> Iterator[ClaimDraft]:
    names = [label.name for label in entry.labels if label.name] or [f"line-{entry.token.line}"]
    if entry.error:
        named = entry.built[0][1].id if entry.built and not entry.request else names[0]
        yield ClaimDraft(
            create_unreadable_claim(Claim(named, also=tuple(names[1:]), place=entry.token.place), entry.error)
        )
    elif entry.request is None:
        for line, claim in entry.built:
            reading = _CLAIM_STATEMENT.sub("", line.text, 1).strip()
            yield ClaimDraft(replace(claim, place=entry.token.place, reading=reading), entry.by, entry.token)
    else:
        for claim in _merge_statements(entry, names[0]):
            yield ClaimDraft(claim, entry.by, entry.request.comment)


def _merge_statements(entry: _Entry, default_id: str) -> list[Claim]:
    """One claim for the display, or one for each statement with a label or hypotheses of its own."""
    checks = [
        (line.origin, claim) for line, claim in entry.built if isinstance(line.origin, TranslatedStatement)
    ]
    starts = sorted(
        line.origin.start.position for line in entry.lines if isinstance(line.origin, TranslatedStatement)
    )
    labels: dict[int, list[str]] = {}
    for label in entry.labels if len(entry.labels) > 1 else ():
        owner = starts[max(bisect_right(starts, label.position) - 1, 0)]  # the row begins or continues it
        labels.setdefault(owner, []).append(label.name)
    merged: list[Claim] = []
    is_first_labelled = False
    for statement, claim in checks:
        own = labels.get(statement.start.position, [])
        places = tuple(relation.token.place for relation in statement.relations)
        claim = replace(claim, reading=statement.text, link_places=places)
        if merged and merged[-1].given == claim.given and not (own and is_first_labelled):
            last = merged[-1]
            ids = own or last.ids
            merged[-1] = replace(
                last,
                id=ids[0],
                also=tuple(ids[1:]),
                statements=last.statements + claim.statements,
                domain_conditions=tuple(dict.fromkeys(last.domain_conditions + claim.domain_conditions)),
                reading=f"{last.reading}; {claim.reading}",
                link_places=last.link_places + places,
            )
        else:
            place = statement.start.token.place if merged else entry.token.place
            merged.append(
                replace(
                    claim,
                    id=own[0] if own else merged[-1].id if merged else default_id,
                    also=tuple(own[1:]),
                    place=place,
                )
            )
        is_first_labelled |= bool(own)
    return merged
