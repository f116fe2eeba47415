"""The author's LaTeX for each name and operator, so that an answer can be pasted into the manuscript.

The keys are those of a notation file, and also `vector NAME`, `average` for E<...>, `logZ`, `replica SIGNAL`
and `dot`. `derive.output.results.author_latex` prints with them.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from derive.errors import InputError
from derive.parser.latex.atoms import BLACKBOARD, Atoms, build_atoms, format_atoms
from derive.parser.latex.expansion import Macro, Tokens
from derive.parser.latex.layout import normalize_layout
from derive.parser.latex.tokens import join_tokens
from derive.parser.latex.vocabulary import (
    DefinedSymbol,
    Vocabulary,
    get_base_name,
    get_script_suffix,
    is_bold,
)

_MAX_ALIAS_DEPTH = 5
_MAX_BODY_TOKENS = 60
_RULE_KEYS = frozendict(
    {"E<#1>": "average", "E[<#1>]": "average", "<#1>": "bracket", "E[#1]": "E", "logZ": "logZ"}
)


def collect_notation(vocabulary: Vocabulary, macros: Mapping[str, Macro]) -> tuple[tuple[str, str], ...]:
    """`macros` are those that the displays use. A macro takes precedence over its expansion."""
    notation = {"dot": vocabulary.dot}
    for signal in vocabulary.list_names("signal"):
        notation[f"replica {signal}"] = "#1" if vocabulary.has_superscript_replicas else "(#1)"
    notation |= vocabulary.typed_forms
    for symbols in vocabulary.definitions.values():
        notation |= {key: tex for symbol in symbols[:1] for key, tex in _describe_definition(symbol)}
    for rule in (rule for rules in vocabulary.rules.values() for rule in reversed(rules)):
        template = rule.template.replace(" ", "")
        if overlap := re.fullmatch(r"(\w+?)#1\.\1#2", template):
            notation[f"overlap {overlap[1]}"] = rule.typed
        elif template in _RULE_KEYS or ("#" not in template and re.fullmatch(r"\w+(\.\w+)?", template)):
            notation[_RULE_KEYS.get(template, template)] = rule.typed
    halves: dict[str, str] = {}
    for name, macro in reversed(list(macros.items())):
        body = _expand_aliases(macro.body, macros)
        halves[join_tokens(_remove_sizes(body))] = name
        with suppress(InputError):
            notation |= _describe_macro(vocabulary, name, macro, build_atoms(normalize_layout(body).tokens))
    if r"\langle" in halves and r"\rangle" in halves:
        notation.setdefault("bracket", rf"{halves[r'\langle']} #1 {halves[r'\rangle']}")
    return tuple(notation.items())


def _remove_sizes(body: Tokens) -> Tokens:
    """`body` without sizes, or unchanged if it is malformed."""
    with suppress(InputError):
        return normalize_layout(body).tokens
    return body


def _expand_aliases(body: Tokens, macros: Mapping[str, Macro]) -> Tokens:
    """`body` with its macros expanded, as far as they take no argument."""
    for _ in range(_MAX_ALIAS_DEPTH):
        inner = [
            macros.get(token.text) if not token.is_primitive else None for token in body[:_MAX_BODY_TOKENS]
        ]
        body = tuple(
            part
            for token, macro in zip(body, inner, strict=False)
            for part in (macro.body if macro and not macro.delimiters else [token])
        )
    return body[:_MAX_BODY_TOKENS]


def _describe_macro(vocabulary: Vocabulary, name: str, macro: Macro, atoms: Atoms) -> dict[str, str]:
    if not name[1:].isalpha() and len(name) > 2:  # an environment
        return {}
    if len(macro.delimiters) == 1 and not macro.delimiters[0] and macro.default is None:
        is_bracket = bool(atoms) and atoms[-1].text == r"\langle" and format_atoms(atoms[-1].content) == "#1"
        is_expectation = bool(atoms) and atoms[0].text == "E" and not atoms[0].has_scripts
        is_plain = (
            is_bracket
            and not atoms[-1].superscript
            and all(vocabulary.get_kind(get_base_name(a)) for a in atoms[-1].subscript if a.text != ",")
        )
        if is_plain and len(atoms) == 1 + is_expectation:
            return {"average" if is_expectation else "bracket": f"{name}{{#1}}"}
        return {"E": f"{name}{{#1}}"} if is_expectation and format_atoms(atoms[1:]) == "[#1]" else {}
    if macro.delimiters or len(atoms) != 1 or not atoms[0].is_symbol or atoms[0].primes:
        return {}
    [atom] = atoms
    if atom.text == "E" and atom.font in (BLACKBOARD, "bold", "rm") and not atom.has_scripts:
        return {"E": name}
    symbol = get_base_name(atom) + get_script_suffix(atom.subscript)
    if not vocabulary.is_taken(symbol) or atom.superscript or vocabulary.find_match(atoms, 0):
        return {}
    return {f"vector {symbol}" if is_bold(atom) else symbol: name}


def _describe_definition(symbol: DefinedSymbol) -> Iterator[tuple[str, str]]:
    """The overlap R_{a,b} is a macro of the parser, so it is recognized by its body."""
    if symbol.name and symbol.typed:
        if overlap := re.fullmatch(r"(\w+)_\w+\.\1_\w+", symbol.body):
            yield f"overlap {overlap[1]}", symbol.typed
        elif "#" not in symbol.typed:
            yield symbol.name, symbol.typed
