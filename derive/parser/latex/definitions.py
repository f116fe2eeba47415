"""Definitions in displays: the head on the left of `:=`, and the `let` statement that results."""

import re
from itertools import chain, count
from typing import NamedTuple

from derive.parser.latex.atoms import (
    Atom,
    Atoms,
    format_atoms,
    split_atoms,
    split_script,
    walk_atoms,
)
from derive.parser.latex.fragments import SITE, Fragment, Precedence, find_names, quote_atoms, require_scalar
from derive.parser.latex.layout import DEFINES
from derive.parser.latex.symbols import get_index_name
from derive.parser.latex.translator import Translator
from derive.parser.latex.vocabulary import (
    DefinedSymbol,
    Slot,
    Vocabulary,
    get_base_name,
    get_nucleus_key,
    get_script_suffix,
    is_bold,
)
from derive.parser.tokens import CONTEXTUAL_OPERATORS, FUNCTIONS, KEYWORDS, OPERATORS

_RESERVED_NAMES = frozenset(
    {*FUNCTIONS, *OPERATORS, *CONTEXTUAL_OPERATORS, *KEYWORDS, "pi", "for", "in", "by", "logZ", "oo"}
)
_WRITTEN_OVERLAP = re.compile(
    r"1/(?P<size>\w+) sum\((\w+)(?: in 1\.\.(?P=size))?, (?P<first>\w+)\[\2\] (?P<second>\w+)\[\2\]\)"
)


class Head(NamedTuple):
    """The symbol that is defined, and its arguments in parentheses."""

    symbol: Atom
    arguments: list[Atoms]


def parse_head(atoms: Atoms) -> Head | None:
    """None if `atoms` are no symbol with optional arguments."""
    if not atoms or not atoms[0].is_symbol or len(atoms) > 2:
        return None
    if len(atoms) == 1:
        return Head(atoms[0], [])
    is_plain = atoms[1].text in ("(", "[") and not atoms[1].has_scripts
    arguments = split_atoms(atoms[1].content, ",;") if is_plain else []
    return Head(atoms[0], arguments) if arguments and all(arguments) else None


def rewrite_mapping(atoms: Atoms) -> Atoms:
    """`f : t \\in [0, 1] \\mapsto ...` as `f(t) := ...`. Other atoms are returned unchanged."""
    texts = [atom.text for atom in atoms[:6]]
    if texts[1:2] != [":"] or not (texts[3:4] == [r"\mapsto"] or texts[3::2] == [r"\in", r"\mapsto"]):
        return atoms
    arrow = texts.index(r"\mapsto")
    group = atoms[2] if texts[2] == "(" else Atom("(", atoms[2].token, arguments=((atoms[2],),))
    return atoms[0], group, atoms[arrow]._replace(text=DEFINES), *atoms[arrow + 1 :]


def is_declared_head(vocabulary: Vocabulary, head: Head) -> bool:
    """Whether a comment already gives the symbol of `head` a value, so that the display restates it."""
    name = get_base_name(head.symbol)
    is_read = vocabulary.find_match((head.symbol,), 0) is not None
    return is_read or (
        vocabulary.get_kind(name) in ("abbreviation", "observation") and not head.symbol.superscript
    )


def invalidate_head(vocabulary: Vocabulary, head: Head) -> None:
    """Makes later uses of `head` unreadable, since its definition is."""
    scripts = [
        _list_script_slots(vocabulary, script) for script in (head.symbol.subscript, head.symbol.superscript)
    ]
    symbol = DefinedSymbol("", head.symbol.token.place, scripts[0], scripts[1], head.symbol.primes)
    vocabulary.definitions.setdefault(get_nucleus_key(head.symbol), []).insert(
        0, symbol._replace(is_vector=is_bold(head.symbol))
    )


def _list_script_slots(vocabulary: Vocabulary, script: Atoms) -> tuple[Slot, ...]:
    """An undeclared letter is an index until the body shows what it is; anything else is literal."""
    is_enclosed = len(script) == 1 and script[0].text == "("
    slots = [Slot("literal", "(")] * is_enclosed
    for element in split_script(script[0].content if is_enclosed else script):
        name = get_index_name(element[0]) if len(element) == 1 else ""
        is_formal = name and not vocabulary.is_taken(name)
        slots.append(Slot("index", name) if is_formal else Slot("literal", format_atoms(element)))
    return tuple(slots)


def translate_definition(translator: Translator, head: Head, body: Atoms, owner: Atom, sign: str = "") -> str:
    """Adds the symbol to the vocabulary, and returns its `let` statement. `sign` precedes the body."""
    vocabulary, atom = translator.vocabulary, head.symbol
    _reject_declared_name(vocabulary, atom)
    scripts = [_list_script_slots(vocabulary, script) for script in (atom.subscript, atom.superscript)]
    arguments = tuple(_get_argument_slot(vocabulary, argument) for argument in head.arguments)
    translator.replica_formals = {slot.text: [] for slot in chain(*scripts) if slot.kind == "index"}
    with translator.bind_names(variables=[slot.text for slot in arguments if slot.kind != "literal"]):
        value = translator.translate_member(body, owner)
    value = value._replace(text=f"{sign}({value.text})") if sign else value
    value = _recognize_overlap(translator, value)
    subscript, superscript = (
        _resolve_slots(translator, slots, script)
        for slots, script in zip(scripts, (atom.subscript, atom.superscript), strict=True)
    )
    symbol = DefinedSymbol("", atom.token.place, subscript, superscript, atom.primes, arguments)
    if unbound := [name for name in translator.free_indices if name not in symbol.formals]:
        cause = f"the index {unbound[0]} is free here, and {quote_atoms(atom)} does not have it"
        raise translator.free_indices[unbound[0]].make_error(cause)
    symbol = symbol._replace(
        name=_choose_name(vocabulary, atom, symbol, value), typed=_format_head(atom, symbol), body=value.text
    )
    signature = (
        f"[{','.join(symbol.formals)}]"
        if symbol.is_indexed
        else f"({', '.join(symbol.formals)})"
        if symbol.formals
        else ""
    )
    if value.is_vector and not (symbol.formals or atom.subscript or value.is_transposed):
        index = translator.create_index()
        symbol = symbol._replace(is_vector=True, length=value.length)
        signature, value = f"[{index}]", Fragment(value.text.replace(SITE, index))
    require_scalar(value, body[0])
    symbol = symbol._replace(bound_names=_find_bound_names(vocabulary, value.text))
    vocabulary.defined_names[symbol.name] = symbol
    if symbol.arguments and len(symbol.formals) == len(symbol.arguments):
        vocabulary.formals[symbol.name] = symbol.formals
    vocabulary.definitions.setdefault(get_nucleus_key(atom), []).insert(0, symbol)
    return f"let {symbol.name}{signature} = {value.text}"


def _find_bound_names(vocabulary: Vocabulary, body: str) -> frozenset[str]:
    """The declared names that `body` may bind, and that an argument therefore must not hold."""
    names = find_names(body)
    bound = {
        name
        for used in names & vocabulary.defined_names.keys()
        for name in vocabulary.defined_names[used].bound_names
    }
    if not names.isdisjoint(("E", "Var", "Cov")):
        bound |= vocabulary.find_sources(body).difference(vocabulary.list_names("parameter"))
    if not names.isdisjoint(("integral", "sup", "inf")):
        bound |= {
            name for name in re.findall(r", (\w+)(?=[,)])", body) if vocabulary.get_kind(name) == "parameter"
        }
    return frozenset(bound)


def _recognize_overlap(translator: Translator, value: Fragment) -> Fragment:
    """`value` as `a.b` if it is that overlap written out, so that answers use the author's symbol for it."""
    if not (match := _WRITTEN_OVERLAP.fullmatch(value.text)):
        return value
    vocabulary, formals = translator.vocabulary, translator.replica_formals
    signals = {f"{signal}_{label}": signal for label in formals for signal in formals[label]}
    names = [signals.get(name, name) for name in (match["first"], match["second"])]
    is_overlap = all(vocabulary.get_shape(name) == [match["size"]] for name in names)
    is_overlap &= all(vocabulary.get_kind(name) in ("signal", "planted value") for name in names)
    return Fragment(f"{match['first']}.{match['second']}", Precedence.PRODUCT) if is_overlap else value


def _reject_declared_name(vocabulary: Vocabulary, atom: Atom) -> None:
    name, kind = get_base_name(atom), vocabulary.get_kind(get_base_name(atom))
    suffix = get_script_suffix(atom.subscript)
    is_decorated = bool(atom.primes or atom.superscript) and not get_script_suffix(atom.superscript).isdigit()
    is_new = is_decorated or (bool(atom.subscript) and not vocabulary.get_shape(name) and kind != "noise")
    taken = name if kind and not (is_new and kind not in ("signal", "planted value")) else ""
    if taken := taken or (name + suffix) * bool(suffix and vocabulary.get_kind(name + suffix)):
        cause = (
            f"a comment declares {taken} as a {vocabulary.get_kind(taken)}, so this display cannot define it"
        )
        raise atom.make_error(f"{cause}; remove that declaration, or skip the display")


def _get_argument_slot(vocabulary: Vocabulary, argument: Atoms) -> Slot:
    name = get_index_name(argument[0]) if len(argument) == 1 else ""
    if name and vocabulary.get_kind(name) != "size":
        return Slot("argument", name)
    if not name and any(atom.is_symbol for atom in walk_atoms(argument)):
        raise argument[0].make_error(
            f"an argument of a definition is one letter, not {quote_atoms(*argument)}"
        )
    return Slot("literal", format_atoms(argument))


def _resolve_slots(translator: Translator, slots: tuple[Slot, ...], script: Atoms) -> tuple[Slot, ...]:
    """`slots`, with each letter a replica, an index or a literal, according to its use in the body."""
    elements = (
        [script, *split_script(script[0].content)]
        if slots[:1] == (Slot("literal", "("),)
        else split_script(script)
    )
    resolved = []
    for slot, element in zip(slots, elements, strict=True):
        signals = translator.replica_formals[slot.text] if slot.kind == "index" else []
        if signals and slot.text in translator.free_indices:
            raise element[0].make_error(f"{slot.text} labels both a site and a replica")
        if signals:
            slot = Slot("replica", slot.text, tuple(signals))
        elif slot.kind == "index" and slot.text not in translator.free_indices:
            slot = Slot("literal", format_atoms(element))
        resolved.append(slot)
    return tuple(resolved)


def _choose_name(vocabulary: Vocabulary, atom: Atom, symbol: DefinedSymbol, body: Fragment) -> str:
    """A new name such as `psi`, `p_N` or `q_star`. A symbol that is defined again gets a number."""
    parts = [get_base_name(atom)]
    for slots, script in (symbol.subscript, atom.subscript), (symbol.superscript, atom.superscript):
        parts += [get_script_suffix(script)] * all(slot.kind == "literal" for slot in slots)
    stem = "_".join(filter(None, [*parts, *["prime"] * atom.primes]))
    taken = _RESERVED_NAMES | find_names(body.text) | set(symbol.formals)
    candidates = chain(
        [stem],
        (
            f"{stem}_{number}"
            for number in count(2 + len(vocabulary.definitions.get(get_nucleus_key(atom), ())[1:]))
        ),
    )
    return next(name for name in candidates if name not in taken and not vocabulary.is_taken(name))


def _format_head(atom: Atom, symbol: DefinedSymbol) -> str:
    numbers, tex = count(1), format_atoms([atom.nucleus._replace(primes=atom.primes)])
    for mark, slots, script in (
        ("_", symbol.subscript, atom.subscript),
        ("^", symbol.superscript, atom.superscript),
    ):
        if slots and all(slot.kind == "literal" for slot in slots):
            tex += f"{mark}{{{format_atoms(script)}}}"
        elif slots and all(slot.kind == "replica" for slot in slots):
            tex += f"{mark}{{{','.join(f'#{next(numbers)}' for _ in slots)}}}"
        elif any(slot.kind != "index" for slot in slots):
            return ""
    return tex
