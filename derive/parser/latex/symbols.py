"""Symbols: declared names, replicas and sites, definitions from displays, calls, and `read` rules."""

import re
from collections.abc import Iterator, Sequence

from derive.parser.latex.atoms import BOLD, Atom, Atoms, format_atoms, is_sum, split_atoms, split_script
from derive.parser.latex.fragments import (
    SITE,
    Cursor,
    Fragment,
    Precedence,
    find_names,
    is_name,
    make_read_error,
    quote_atoms,
    require_scalar,
)
from derive.parser.latex.patterns import Match
from derive.parser.latex.translator import RecordedCall, Translator
from derive.parser.latex.vocabulary import (
    DefinedSymbol,
    Slot,
    get_base_name,
    get_nucleus_key,
    get_script_suffix,
    is_bold,
)
from derive.parser.source import LocatedError

_PREFIXED_PLACEHOLDER = re.compile(r"(?<![\w#])([A-Za-z]\w*)?((?:#[1-9])+)")
_SITE_LIST = re.compile(r"(?<=\w)(?<!\bE)\[[\w#\s,]*\]")
_VECTOR_KINDS = ("signal", "planted value", "noise", "observation")
_PLANTED_LABELS = ("*", "0")
_DOTS = frozendict({r"\dot": 1, r"\ddot": 2})


def get_index_name(atom: Atom) -> str:
    """The name of `atom` as an index or a bound variable: `i`, `i1` for `i_1`, `i_` for `i'`; else empty."""
    if not atom.is_letter or atom.superscript or atom.font not in ("", BOLD):
        return ""
    suffix = get_script_suffix(atom.subscript)
    return get_base_name(atom) + suffix + "_" * atom.primes if suffix.isdigit() or not atom.subscript else ""


def translate_site(translator: Translator, atoms: Atoms) -> str:
    """An index, a number, or a size, which is the last site."""
    if atoms and all(atom.is_digit and not atom.has_scripts for atom in atoms):
        return "".join(atom.text for atom in atoms)
    name, vocabulary = get_index_name(atoms[0]) if len(atoms) == 1 else "", translator.vocabulary
    if name in translator.indices or name in translator.variables or vocabulary.get_kind(name) == "size":
        return name
    if not name or vocabulary.is_taken(name):
        raise atoms[0].make_error(f"{quote_atoms(*atoms)} is neither an index, a number nor a size")
    translator.record_free_index(name, atoms[0])
    translator.sites.add(name)
    return name


def _translate_sites(translator: Translator, atom: Atom, rank: int) -> list[str]:
    """The sites in the subscript of `atom`. With `rank` 1, the subscript `12` is one site."""
    elements = (
        [atom.subscript]
        if rank == 1 and all(a.is_digit for a in atom.subscript)
        else split_script(atom.subscript)
    )
    if atom.subscript and not all(elements):
        raise atom.make_error(f"an index is missing in {quote_atoms(atom)}")
    return [translate_site(translator, element) for element in elements if element]


def read_known_symbol(translator: Translator, cursor: Cursor) -> Fragment | None:
    """The symbol at `cursor` if a binder, a display or a comment introduces it; otherwise None."""
    atom = cursor.atoms[cursor.position]
    if not atom.is_symbol:
        return None
    vocabulary, name = translator.vocabulary, get_index_name(atom._replace(superscript=()))
    if (name in translator.variables and not vocabulary.get_kind(name)) or name in translator.indices:
        cursor.advance()
        fragment = Fragment(f"{name}[{SITE}]" if is_bold(atom) else name)
        return _finish_symbol(translator, cursor, fragment, atom._replace(subscript=(), primes=0))
    if (base := get_base_name(atom)) in translator.variables and not vocabulary.get_kind(base):
        return _finish_symbol(translator, cursor, Fragment(f"{base}[{SITE}]"), cursor.advance())
    if named := _read_named_symbol(translator, cursor, atom):
        return named
    if atom.text in _DOTS:  # a derivative, if the letter under the dots is a function
        undotted = atom.content[0]._replace(subscript=atom.subscript, superscript=atom.superscript)
        return _read_named_symbol(
            translator, cursor, undotted._replace(primes=atom.primes + _DOTS[atom.text])
        )
    return None


def _read_named_symbol(translator: Translator, cursor: Cursor, atom: Atom) -> Fragment | None:
    definitions = translator.vocabulary.definitions.get(get_nucleus_key(atom), ())
    # A definition with more literal scripts wins, so that q^* is no power of q.
    if matching := [symbol for symbol in definitions if _fits_definition(symbol, atom)]:
        symbol = max(matching, key=lambda symbol: (bool(symbol.superscript), symbol.primes))
        cursor.advance()
        return _read_defined_symbol(translator, cursor, atom, symbol)
    for name, rest in _list_spellings(translator, atom):
        if name in translator.vocabulary.symbols.declared:
            cursor.advance()
            return _read_declared_name(translator, cursor, name, rest, atom)
    return None


def _list_spellings(translator: Translator, atom: Atom) -> Iterator[tuple[str, Atom]]:
    """Each name that `atom` may spell, with the scripts that are no part of it. The longest comes first."""
    base = get_base_name(atom)
    if base.startswith("var") and atom.text.startswith("\\") and not translator.vocabulary.get_kind(base):
        base = base[3:]
    below, above = get_script_suffix(atom.subscript), get_script_suffix(atom.superscript)
    above = "" if above.isdigit() else above
    heads = [(f"{base}{joint}{below}", atom._replace(subscript=())) for joint in ("", "_") if below]
    for name, rest in [*heads, (base, atom)]:
        if above and not translator.vocabulary.get_kind(above):
            yield from ((f"{name}{joint}{above}", rest._replace(superscript=())) for joint in ("_", ""))
        if atom.primes == 1:
            yield f"{name}_prime", rest._replace(primes=0)
        yield name, rest


def _read_declared_name(
    translator: Translator, cursor: Cursor, name: str, rest: Atom, typed: Atom | None
) -> Fragment:
    """`rest` has the scripts to read. `typed` is the whole symbol, unless a `read` rule gave `name`."""
    vocabulary, kind = translator.vocabulary, translator.vocabulary.get_kind(name)
    translator.locations.setdefault(name, rest)
    if typed and typed.is_letter and vocabulary.spellings.setdefault(name, typed.text) != typed.text:
        raise make_read_error([typed.nucleus], f"and `{vocabulary.spellings[name]}` cannot both be {name}")
    if name in vocabulary.formals:
        return _read_call(
            translator, cursor, name, rest, [], [Slot("argument", f) for f in vocabulary.formals[name]]
        )
    shape = vocabulary.get_shape(name)
    if typed and is_bold(typed) and not shape and kind not in _VECTOR_KINDS:
        raise make_read_error([typed.nucleus], f"is bold, and the {kind} {name} is no vector")
    if (
        typed
        and typed.is_letter
        and not get_script_suffix(typed.subscript).isdigit()
        and get_base_name(typed).removeprefix("var") == name
    ):
        vocabulary.typed_forms.setdefault(
            f"vector {name}" if shape and not typed.subscript else name, format_atoms([typed.nucleus])
        )
    if kind in ("signal", "planted value"):
        signal, (name, rest) = name, _select_copy(translator, name, rest)
        if typed and name != signal and name == vocabulary.get_planted_name(signal):
            vocabulary.typed_forms.setdefault(f"replica {name}", format_atoms(typed.superscript[:1]))
    elif kind in ("noise", "observation") and not shape and (rest.subscript or is_bold(rest)):
        shape = [""] * max(len(split_script(rest.subscript)), 1)
    if rest.subscript and not shape and kind != "abbreviation":
        raise make_read_error([typed or rest], f"has a subscript, and the {kind} {name} takes no index")
    sites = _translate_sites(translator, rest, len(shape))
    if kind == "noise" and sites:
        vocabulary.shapes.setdefault(name, shape)
    if len(sites) + 1 < len(shape):
        raise rest.make_error(f"{quote_atoms(typed or rest)} is a matrix; write it with its indices")
    length = shape[-1] if len(sites) < len(shape) else ""
    sites += [SITE] * (len(sites) < len(shape))
    fragment = Fragment(f"{name}[{','.join(sites)}]" if sites else name, length=length)
    return _finish_symbol(
        translator, cursor, fragment, rest._replace(subscript=()), is_quantity=kind == "abbreviation"
    )


def _select_copy(translator: Translator, name: str, atom: Atom) -> tuple[str, Atom]:
    """The replica or planted value that the superscript of `atom` selects, and `atom` without that label."""
    vocabulary, script = translator.vocabulary, atom.superscript
    if not script:
        return name, atom
    if vocabulary.get_signal(name) != name:
        is_starred = script[0].text == "*" and vocabulary.get_kind(name) == "planted value"
        if [part.text for part in script] in (["0"], ["1"]):
            raise make_read_error([atom], "has a superscript that is no power")
        return name, atom._replace(superscript=script[is_starred:])
    first = script[0]
    label, remaining = (first.content if first.text == "(" else (first,)), script[1:]
    if first.text != "(" and first.text not in _PLANTED_LABELS:
        if not vocabulary.has_superscript_replicas:
            is_label = len(script) == 1 and (
                first.text == "1"
                or (
                    first.is_letter
                    and not vocabulary.is_taken(get_base_name(first))
                    and first.text != "T"
                    and get_base_name(first) not in translator.variables
                )
            )
            if is_label:
                cause = "may be a power or a replica; for replicas, write `% derive: replicas superscript`"
                raise atom.make_error(f"{quote_atoms(atom)} {cause}")
            return name, atom
        if first.text in (r"\top", "T"):
            return name, atom
        label, remaining = (script[:-1], script[-1:]) if script[-1].text in (r"\top", "T") else (script, ())
    elif first.has_scripts or (first.text == "0" and remaining):
        raise make_read_error([atom], "has a superscript that derive cannot read")
    remaining = remaining[1:] if remaining and remaining[0].text == "," else remaining
    return format_copy(translator, name, label or script), atom._replace(superscript=remaining)


def format_copy(translator: Translator, signal: str, label: Atoms) -> str:
    """The name of the copy of `signal` that `label` selects: a number, a star or a formal."""
    text = format_atoms(label)
    if text in _PLANTED_LABELS:
        if planted := translator.vocabulary.get_planted_name(signal):
            return planted
        raise label[0].make_error(f"`{text}` marks the planted value, and the spins {signal} have none")
    if text.isascii() and text.isdigit():
        return signal + text
    formal = get_index_name(label[0]) if len(label) == 1 else ""
    if formal not in translator.replica_formals:
        raise label[0].make_error(
            f"{quote_atoms(*label)} labels a replica, so it must be a number, except in a definition"
        )
    translator.replica_formals[formal] += [signal] * (signal not in translator.replica_formals[formal])
    return f"{signal}_{formal}"


def _fits_definition(symbol: DefinedSymbol, atom: Atom) -> bool:
    if symbol.is_vector != is_bold(atom) and (is_bold(atom) or not atom.subscript):
        return False
    return (
        (atom.primes == symbol.primes or (atom.primes > symbol.primes and bool(symbol.arguments)))
        and (symbol.is_vector or _align_script(symbol.subscript, atom.subscript) is not None)
        and (not symbol.superscript or _align_script(symbol.superscript, atom.superscript) is not None)
    )


def _align_script(slots: Sequence[Slot], script: Atoms) -> list[tuple[Slot, Atoms]] | None:
    """Each of `slots` with its element of `script`, or None if they do not correspond."""
    is_single = len(slots) == 1 and slots[0].kind != "literal" and all(atom.is_digit for atom in script)
    if slots and slots[0].kind == "literal" and slots[0].text == "(":  # the slots of x^{(a)}
        if len(script) != 1 or script[0].text != "(":
            return None
        slots, script = slots[1:], script[0].content
    elements = [script] if is_single and script else split_script(script)
    if len(elements) != len(slots) or not all(elements):
        return None
    pairs = list(zip(slots, elements, strict=True))
    return pairs if all(slot.kind != "literal" or slot.text == format_atoms(e) for slot, e in pairs) else None


def _read_defined_symbol(
    translator: Translator, cursor: Cursor, atom: Atom, symbol: DefinedSymbol
) -> Fragment:
    if not symbol.name:
        raise atom.make_error(
            f"{quote_atoms(atom)} is defined at {symbol.place}, and that display was not read"
        )
    translator.locations.setdefault(symbol.name, atom)
    if symbol.is_vector:
        return _finish_symbol(
            translator, cursor, Fragment(f"{symbol.name}[{SITE}]", length=symbol.length), atom
        )
    pairs = _align_script(symbol.subscript, atom.subscript) or []
    pairs += _align_script(symbol.superscript, atom.superscript) or []
    values: list[str] = []
    for slot, element in pairs:
        values += [translate_site(translator, element)] if slot.kind == "index" else []
        values += [format_copy(translator, signal, element) for signal in slot.signals]
    rest = atom._replace(subscript=(), primes=atom.primes - symbol.primes)
    rest = rest._replace(superscript=()) if symbol.superscript else rest
    if symbol.arguments:
        return _read_call(translator, cursor, symbol.name, rest, values, symbol.arguments)
    listed = f"[{','.join(values)}]" if symbol.is_indexed else f"({', '.join(values)})" if values else ""
    return _finish_symbol(translator, cursor, Fragment(symbol.name + listed), rest, is_quantity=True)


def _read_call(
    translator: Translator, cursor: Cursor, name: str, atom: Atom, leading: list[str], slots: Sequence[Slot]
) -> Fragment:
    """A call whose first arguments, `leading`, were in the scripts. With no parentheses, the formals stay."""
    if atom.subscript:
        raise make_read_error([atom], f"has a subscript, and {name} takes none")
    order, power, group = atom.primes, atom.superscript, cursor.peek()
    if len(power) == 1 and power[0].text == "(" and format_atoms(power[0].content).isdigit():
        order, power = order + int(format_atoms(power[0].content)[:3]), ()
    if power and not all(part.is_digit for part in power):
        raise make_read_error([atom], "has a superscript that may not be a power")
    formals = [slot.text for slot in slots if slot.kind != "literal"]
    if group and group.text in ("(", "["):
        values = _translate_arguments(translator, cursor.advance(), name, slots)
    elif all(translator.vocabulary.get_kind(formal) in ("parameter", "signal") for formal in formals):
        values, group = formals, atom.nucleus
    else:
        raise atom.make_error(f"the function {quote_atoms(atom)} needs its arguments here")
    bound_names = (
        symbol.bound_names if (symbol := translator.vocabulary.defined_names.get(name)) else frozenset()
    )
    for formal, value in zip(formals, values, strict=True):
        is_substituted = (
            bool(bound_names) and translator.vocabulary.get_kind(formal) != "parameter" and value != formal
        )
        if is_substituted and (captured := bound_names & translator.vocabulary.find_sources(value)):
            cause = f"the definition of {quote_atoms(atom)} binds {min(captured)}, which this argument holds"
            raise atom.make_error(f"{cause}; use another letter in one of them")
    translator.calls.append(RecordedCall(atom, dict(zip(formals, values, strict=True))))
    listed = f"({', '.join([*leading, *values])})" if leading or values else ""
    call = translator.apply_scripts(Fragment(name + "'" * order + listed), group)
    return translator.apply_scripts(call, atom.nucleus._replace(superscript=power))


def _translate_arguments(translator: Translator, group: Atom, name: str, slots: Sequence[Slot]) -> list[str]:
    arguments = split_atoms(group.content, ",;")
    if len(arguments) != len(slots):
        raise group.make_error(
            f"{name} takes {len(slots)} argument{'s' * (len(slots) > 1)}, not {len(arguments)}"
        )
    values = []
    for slot, argument in zip(slots, arguments, strict=True):
        if slot.kind != "literal":
            fragment = translator.translate(argument, group)
            values.append(fragment.vector_name or require_scalar(fragment, argument[0]).text)
        elif format_atoms(argument) != slot.text:
            raise group.make_error(
                f"{name} is defined with `{slot.text}` for this argument, and for nothing else"
            )
    return values


def _finish_symbol(
    translator: Translator, cursor: Cursor, fragment: Fragment, rest: Atom, is_quantity: bool = False
) -> Fragment:
    """Applies the scripts of `rest` to a symbol that is no function, and so must not look like a call."""
    reject_apparent_call(translator, cursor, fragment, is_quantity)
    return translator.apply_scripts(fragment, rest)


def reject_apparent_call(
    translator: Translator, cursor: Cursor, fragment: Fragment, is_quantity: bool
) -> None:
    """`q(t)` is no product. Nor is `F(2t)`, if F `is_quantity`: an abbreviation, or the result of a rule."""
    group = cursor.peek()
    if group is None or group.text != "(" or not group.content:
        return
    content, vocabulary = group.content, translator.vocabulary
    has_comma = any(atom.text in ",;" for atom in content)
    is_single = len(content) == 1 and (content[0].is_symbol or content[0].is_digit) and not group.superscript
    is_parametric = all(
        not atom.arguments and vocabulary.is_parametric(get_base_name(atom)) for atom in content
    ) and not is_sum(content)
    is_replica = (
        is_single and not content[0].subscript and bool(vocabulary.get_shape(get_base_name(content[0])))
    )
    if (
        has_comma
        or fragment.text == "logZ"
        or (is_parametric and (is_single or is_quantity))
        or (is_replica and is_quantity)
    ):
        typed = cursor.atoms[cursor.position - 1]
        cause = rf"looks like a call, but {fragment.text} takes no argument (a product needs `\cdot`)"
        raise make_read_error([typed, group], cause)


def read_match(translator: Translator, cursor: Cursor, match: Match) -> Fragment:
    """The result of a `read` rule."""
    first, vocabulary = cursor.atoms[cursor.position], translator.vocabulary
    text = _instantiate_template(translator, match, first)
    cursor.position += match.length
    if match.rule.is_renaming and (vocabulary.get_kind(text) or text in vocabulary.formals):
        return _read_declared_name(translator, cursor, text, match.rest, None)
    for name in find_names(text):
        translator.locations.setdefault(name, first)
    fragment = Fragment(text, Precedence.ATOM if is_name(text) else Precedence.SUM)
    if re.fullmatch(r"E<[^<>]*>", text):
        fragment = Fragment(text, Precedence.PRODUCT, open_average=len(text) - 1)
    if not match.rule.pattern[-1].arguments:
        reject_apparent_call(translator, cursor, fragment, is_quantity=True)
    return translator.apply_scripts(fragment, match.rest)


def _instantiate_template(translator: Translator, match: Match, location: Atom) -> str:
    bindings, template = match.bindings, match.rule.template

    def substitute_sites(site_list: re.Match[str]) -> str:
        return re.sub("#[1-9]", lambda found: translate_site(translator, bindings[found[0]]), site_list[0])

    def substitute_placeholder(found: re.Match[str]) -> str:
        prefix, atoms = found[1], tuple(atom for digit in found[2][1::2] for atom in bindings[f"#{digit}"])
        if prefix and translator.vocabulary.get_kind(prefix) == "signal":
            return format_copy(translator, prefix, atoms)
        if prefix:
            if not (suffix := get_script_suffix(atoms)):
                raise atoms[0].make_error(f"{quote_atoms(*atoms)} cannot be a part of the name {prefix}...")
            return prefix + suffix
        fragment = translator.translate(atoms, location)
        if fragment.vector_name:
            return fragment.vector_name
        is_delimited = found.string[: found.start()].rstrip().endswith(tuple("(<[,")) and found.string[
            found.end() :
        ].lstrip().startswith(tuple(")>],"))
        return require_scalar(fragment, atoms[0]).enclose(Precedence.SUM if is_delimited else Precedence.ATOM)

    bound = [name for run in re.findall(r"sum\(([^()]*),", template) for name in find_names(run)]
    with translator.bind_names(name for name in bound if not translator.vocabulary.is_taken(name)):
        return _PREFIXED_PLACEHOLDER.sub(substitute_placeholder, _SITE_LIST.sub(substitute_sites, template))


def make_undeclared_error(translator: Translator, cursor: Cursor) -> LocatedError:
    atom, following = cursor.atoms[cursor.position], cursor.peek(1)
    name, typed = get_base_name(atom), [atom, following] if following and following.text == "(" else [atom]
    if definitions := translator.vocabulary.definitions.get(get_nucleus_key(atom)):
        return make_read_error(typed, f"has other scripts than the definition at {definitions[0].place}")
    if atom.has_scripts or atom.font or not is_name(name):
        return make_read_error(typed, "is not declared")
    declaration = f"param {name}" if len(typed) == 1 else f"function {name}(t)"
    cause = f"is not declared; write `% derive: {declaration}`, or `% derive: define` before its definition"
    return atom.make_error(f"{quote_atoms(atom)} {cause}")
