"""Expectations, variances, Gibbs brackets and inner products."""

from derive.parser.latex.atoms import (
    BLACKBOARD,
    BOLD,
    SIGNS,
    UPRIGHT,
    Atom,
    Atoms,
    is_sum,
    split_atoms,
    split_script,
)
from derive.parser.latex.elementary import PARENTHESES
from derive.parser.latex.fragments import (
    Cursor,
    Fragment,
    Precedence,
    find_names,
    make_read_error,
    quote_atoms,
)
from derive.parser.latex.translator import Translator
from derive.parser.latex.vocabulary import get_base_name, get_script_suffix

_CONDITIONING_BARS = ("|", r"\mid")


def is_expectation(translator: Translator, atom: Atom, following: Atom | None = None) -> bool:
    """Whether `atom` is the letter E as an expectation. In italics it is only before `[` or a bracket."""
    if atom.text != "E":
        return False
    is_delimited = following is not None and following.text in ("[", r"\langle")
    return atom.font in (BLACKBOARD, BOLD, UPRIGHT) or (not atom.font and is_delimited)


def read_expectation(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    if atom.superscript or atom.primes:
        raise make_read_error([atom], "has a superscript that derive cannot read")
    group = cursor.peek()
    if group and group.text in PARENTHESES and not _opens_product(group, cursor.peek(1)):
        return _read_delimited_expectation(translator, cursor, atom)
    factors = translator.read_factors(
        cursor, stops_at=lambda following: is_expectation(translator, following)
    )
    stop = next(
        (
            each
            for each in (cursor.peek(), cursor.peek(1))
            if each and each.text not in (r"\cdot", r"\times", "/")
        ),
        None,
    )
    if (
        stop
        and is_expectation(translator, stop)
        and (stop.subscript or atom.subscript or _is_conditional(cursor, stop))
    ):
        raise stop.make_error(
            "it is unclear whether the earlier expectation covers this one; add square brackets"
        )
    body = translator.multiply(factors)
    held_fixed = _list_held_fixed(translator, atom, body)
    if (
        len(factors) == 1
        and factors[0].atom.text == r"\langle"
        and body.text[0] + body.text[-1] == "<>"
        and not held_fixed
    ):
        return body._replace(text=f"E{body.text}", precedence=Precedence.PRODUCT, open_average=len(body.text))
    return body.wrap(f"E[{{}}{_format_given(held_fixed)}]")


def _is_conditional(cursor: Cursor, expectation: Atom) -> bool:
    """Whether a group with a conditioning bar follows `expectation`, which is at or just after `cursor`."""
    group = cursor.peek(1 if cursor.peek() is expectation else 2)
    return bool(group and group.arguments and any(atom.text in _CONDITIONING_BARS for atom in group.content))


def _opens_product(group: Atom, following: Atom | None) -> bool:
    """Whether `group` is only the first factor after a bare E, as in E (a - b)^2 and E (a - b)(c - d)."""
    is_last = following is None or following.text in ("|", *SIGNS)
    has_bar = any(atom.text in _CONDITIONING_BARS for atom in group.content)
    return group.text == "(" and is_sum(group.content) and not has_bar and (group.has_scripts or not is_last)


def _read_delimited_expectation(translator: Translator, cursor: Cursor, atom: Atom) -> Fragment:
    group = cursor.advance()
    content, held_fixed = _split_condition(translator, group)
    if group.text != "[" or (is_sum(content) and not held_fixed):
        _reject_open_scope(translator, cursor, atom, group)
    body = translator.translate(content, group)
    held_fixed += _list_held_fixed(translator, atom, body)
    return translator.apply_scripts(body.wrap(f"E[{{}}{_format_given(held_fixed)}]"), group)


def _reject_open_scope(translator: Translator, cursor: Cursor, atom: Atom, group: Atom) -> None:
    """After `E(f)` or `E[f - g]`, a power or a random factor may be meant to be inside the expectation."""
    if group.superscript:
        forms = r"`\mathbb{E}[(...)^2]` or `(\mathbb{E}[...])^2`"
        raise group.make_error(f"this power may be inside the expectation or outside; write {forms}")
    for following in cursor.atoms[cursor.position :]:
        if following.text in ("|", *SIGNS) or is_expectation(translator, following):
            return
        if _may_be_random(translator, (following,)):
            cause = f"it is unclear whether {quote_atoms(atom)} covers {quote_atoms(following)}"
            raise following.make_error(f"{cause}; add square brackets")


def _may_be_random(translator: Translator, atoms: Atoms) -> bool:
    vocabulary = translator.vocabulary
    return any(
        atom.text == r"\langle"
        or atom.text in vocabulary.rules
        or get_base_name(atom) in vocabulary.definitions
        or (get_base_name(atom) in translator.variables and not vocabulary.get_kind(get_base_name(atom)))
        or not vocabulary.is_parametric(get_base_name(atom))
        or any(_may_be_random(translator, part) for part in (*atom.arguments, atom.superscript))
        for atom in atoms
    )


def _split_condition(translator: Translator, group: Atom) -> tuple[Atoms, list[str]]:
    """The content of `group` before its conditioning bar, and the families after that bar."""
    bars = [
        i for i, atom in enumerate(group.content) if atom.text in _CONDITIONING_BARS and not atom.has_scripts
    ]
    if not bars:
        return group.content, []
    names = [_get_family(translator, family, group) for family in split_atoms(group.content[bars[0] + 1 :])]
    if any(translator.vocabulary.get_kind(name) == "observation" for name in names):
        typed = [Atom("E", group.token, BLACKBOARD), group.nucleus]
        raise make_read_error(typed, "is conditioned on an observation, which is a bracket", "<...>")
    return group.content[: bars[0]], names


def _get_family(translator: Translator, atoms: Atoms, owner: Atom) -> str:
    """The name of a whole planted value, noise or observation."""
    fragment = translator.translate(atoms, owner) if len(atoms) == 1 and atoms[0].has_scripts else None
    name = (
        fragment.vector_name or fragment.text
        if fragment
        else get_base_name(atoms[0])
        if len(atoms) == 1
        else ""
    )
    if atoms and (match := translator.vocabulary.find_match(atoms, 0)) and not fragment:
        name = match.rule.template
    if translator.vocabulary.get_kind(name) not in ("planted value", "noise", "observation"):
        raise make_read_error([owner], "names something other than a whole planted value or noise")
    return name


def _list_held_fixed(translator: Translator, atom: Atom, body: Fragment) -> list[str]:
    """The families that the subscript of E leaves out, and on which `body` can depend."""
    if not atom.subscript:
        return []
    vocabulary = translator.vocabulary
    elements = split_script(atom.subscript)
    try:
        averaged = [_get_family(translator, element, atom) for element in elements]
    except ValueError:
        pattern = [atom, Atom("[", atom.token, arguments=((Atom("#1", atom.token),),))]
        raise make_read_error(
            pattern, "has a subscript that lists no planted value or noise", "E[#1]"
        ) from None
    if any(vocabulary.get_kind(name) == "observation" for name in averaged):
        raise make_read_error([atom], "averages over an observation alone")
    names = find_names(body.text)
    is_opaque = "<" in body.text or any(
        name == "logZ"
        or name in vocabulary.defined_names
        or name in translator.variables
        or vocabulary.get_kind(name) in ("abbreviation", "observation")
        for name in names
    )
    families = vocabulary.list_names("planted value", "noise")
    return [name for name in families if name not in averaged and (is_opaque or name in names)]


def _format_given(families: list[str]) -> str:
    return f" given {', '.join(dict.fromkeys(families))}" if families else ""


def read_moment(translator: Translator, cursor: Cursor) -> Fragment:
    """Var(f) or Cov(f, g)."""
    atom = cursor.advance()
    group = cursor.peek()
    if group is None or group.text not in PARENTHESES or atom.superscript or atom.primes:
        raise atom.make_error(f"{quote_atoms(atom)} needs its arguments in parentheses")
    content, held_fixed = _split_condition(translator, cursor.advance())
    body = Fragment(", ".join(translator.translate_scalar(part, group).text for part in split_atoms(content)))
    held_fixed += _list_held_fixed(translator, atom, body)
    return translator.apply_scripts(body.wrap(f"{atom.text.title()}({{}}{_format_given(held_fixed)})"), group)


def read_bracket(translator: Translator, cursor: Cursor) -> Fragment:
    """A Gibbs bracket or, with a comma, an inner product, which carries no 1/n."""
    atom = cursor.advance()
    parts = [translator.translate(part, atom) for part in split_atoms(atom.content)]
    pattern = [atom._replace(arguments=((Atom("#1", atom.token),),), superscript=())]
    if len(parts) > 1:
        if len(parts) > 2 or atom.subscript or not all(part.is_vector for part in parts):
            raise make_read_error([atom], "has a comma, but is no plain inner product of two vectors")
        return translator.apply_scripts(translator.contract_vectors(*parts), atom)
    for element in split_script(atom.subscript):
        name = (
            get_base_name(element[0]) + get_script_suffix(element[0].subscript) if len(element) == 1 else ""
        )
        kind = translator.vocabulary.get_kind(name)
        if kind not in ("parameter", "size") or element[0].superscript or element[0].primes:
            raise make_read_error(
                pattern, "names another measure, since its subscript is no parameter or size"
            )
        if kind == "parameter":
            translator.bracket_parameters.setdefault(name, pattern[0])
    if [part.text for part in atom.superscript] in (["0"], ["1"]):
        raise make_read_error([pattern[0]._replace(superscript=atom.superscript)], "names another measure")
    return translator.apply_scripts(parts[0].wrap("<{}>"), atom._replace(subscript=()))
