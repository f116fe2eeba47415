"""Integrals and extrema over a real variable."""

from derive.parser.latex.atoms import Atom, Atoms, format_atoms, is_sum, split_atoms
from derive.parser.latex.derivatives import is_differential, split_differentials
from derive.parser.latex.elementary import PARENTHESES
from derive.parser.latex.fragments import Cursor, Fragment, quote_atoms, require_scalar
from derive.parser.latex.symbols import get_index_name
from derive.parser.latex.translator import Translator

_INFINITIES = frozendict({r"\infty": "oo", r"+\infty": "oo", r"-\infty": "-oo"})
_REAL_SETS = frozendict(
    {r"\mathbb{R}": ("-oo", "oo"), r"\mathbb{R}_+": ("0", "oo"), r"\mathbb{R}^+": ("0", "oo")}
)
_BELOW, _ABOVE = ("<", r"\le"), (">", r"\ge")


def _translate_limit(translator: Translator, atoms: Atoms, owner: Atom) -> str:
    return _INFINITIES.get(format_atoms(atoms)) or translator.translate_scalar(atoms, owner).text


def translate_interval(translator: Translator, atoms: Atoms, owner: Atom) -> tuple[str, str]:
    """The ends of `[a, b]`, `(a, b]` or the real line."""
    if limits := _REAL_SETS.get(format_atoms(atoms)):
        return limits
    is_interval = len(atoms) == 1 and atoms[0].text in ("(", "[") and not atoms[0].has_scripts
    ends = split_atoms(tuple(a for a in atoms[0].content if a.text != r"\half")) if is_interval else []
    if len(ends) != 2:
        raise owner.make_error(f"{quote_atoms(*atoms)} is no interval of real numbers")
    return _translate_limit(translator, ends[0], owner), _translate_limit(translator, ends[1], owner)


def _get_variable(translator: Translator, atoms: Atoms, owner: Atom) -> str:
    """A parameter, or a name that nothing declares."""
    name = get_index_name(atoms[0]) if len(atoms) == 1 else ""
    vocabulary = translator.vocabulary
    if len(atoms) == 1 and (not name or atoms[0].has_scripts or vocabulary.find_match(atoms, 0)):
        with translator.bind_names(variables=[name]):
            name = translator.translate_scalar(atoms, owner).text
    if not name or vocabulary.get_kind(name) not in ("", "parameter") or name in vocabulary.defined_names:
        raise owner.make_error(
            f"the variable of `{owner.text}` must be a parameter, or a letter that is not declared"
        )
    return name


def read_integral(translator: Translator, cursor: Cursor) -> Fragment:
    """`\\int_a^b f dt`, or `\\int_a^b dt f`, which covers the rest of its term."""
    atom = cursor.advance()
    if atom.subscript and atom.superscript:
        limits = tuple(
            _translate_limit(translator, script, atom) for script in (atom.subscript, atom.superscript)
        )
    elif atom.subscript:
        limits = translate_interval(translator, atom.subscript, atom)
    else:
        raise atom.make_error("an integral needs its limits; for an average, write an expectation")
    cursor.atoms = cursor.atoms[: cursor.position] + split_differentials(cursor.atoms[cursor.position :])
    _lift_differential(translator, cursor)
    end = _find_differential(translator, cursor, atom)
    variable = _get_variable(translator, cursor.atoms[end + 1 : end + 2], atom)
    integrand, cursor.position = cursor.atoms[cursor.position : end], end + 2
    has_more = cursor.peek_text() not in ("", "+", "-", "|")
    with translator.bind_names(variables=[variable]):
        if integrand:
            body = translator.translate(integrand, atom)
        else:
            body = translator.read_product(cursor) if has_more else Fragment("1")
    if integrand and has_more and (cursor.peek_text() in PARENTHESES or variable in _list_letters(cursor)):
        raise atom.make_error("it is unclear whether this integral covers what follows its differential")
    if not integrand:
        translator.open_binders.append((variable, atom))
    return body.wrap(f"integral({{}}, {variable}, {', '.join(limits)})")


def _lift_differential(translator: Translator, cursor: Cursor) -> None:
    """Rewrites `\\frac{dt}{f} g` at `cursor` as `dt \\frac{1}{f} g`."""
    fraction = cursor.peek()
    if fraction is None or fraction.text != r"\frac" or fraction.has_scripts:
        return
    top, bottom = map(split_differentials, fraction.arguments)
    if len(top) == 2 and is_differential(translator, top[0]) and not any(atom.text == "d" for atom in bottom):
        reciprocal = fraction._replace(arguments=((Atom("1", fraction.token),), bottom))
        cursor.atoms = (
            *cursor.atoms[: cursor.position],
            *top,
            reciprocal,
            *cursor.atoms[cursor.position + 1 :],
        )


def _list_letters(cursor: Cursor) -> list[str]:
    rest = split_atoms(cursor.atoms[cursor.position :], "+-")[0]
    return [get_index_name(atom._replace(superscript=())) for atom in rest]


def _find_differential(translator: Translator, cursor: Cursor, integral: Atom) -> int:
    """The position of the `d` that belongs to `integral`."""
    inner_count = 0
    for position in range(cursor.position, len(cursor.atoms) - 1):
        atom = cursor.atoms[position]
        inner_count += atom.text == r"\int"
        if is_differential(translator, atom) and not atom.has_scripts:
            if not inner_count:
                return position
            inner_count -= 1
    raise integral.make_error("this integral has no differential, such as `\\,dt`, in its own row")


def read_extremum(translator: Translator, cursor: Cursor) -> Fragment:
    """`\\sup_q f`, which covers the rest of its term, or `\\max(a, b)`."""
    atom = cursor.advance()
    name, group = atom.text[1:], cursor.peek()
    if not atom.has_scripts and name in ("max", "min") and group and group.text in PARENTHESES:
        values = [
            translator.translate_scalar(part, group).text for part in split_atoms(cursor.advance().content)
        ]
        return translator.apply_scripts(Fragment(f"{name}({', '.join(values)})"), group)
    if not atom.subscript or atom.superscript or atom.primes:
        raise atom.make_error(rf"`{atom.text}` needs its variable, as in `{atom.text}_{{q \ge 0}}`")
    variable, limits = _read_extremum_range(translator, atom)
    with translator.bind_names(variables=[variable]):
        body = require_scalar(translator.read_product(cursor), atom)
    if not (group and group.text in PARENTHESES and is_sum(group.content)):
        translator.open_binders.append((variable, atom))
    return body.wrap(f"{'sup' if name in ('sup', 'max') else 'inf'}({{}}, {', '.join([variable, *limits])})")


def _read_extremum_range(translator: Translator, atom: Atom) -> tuple[str, tuple[str, ...]]:
    signs = (*_BELOW, *_ABOVE, r"\in")
    members, relations = (
        split_atoms(atom.subscript, signs),
        [a.text for a in atom.subscript if a.text in signs],
    )
    if len(relations) == 2 and set(relations) <= set(_BELOW):
        limits = tuple(_translate_limit(translator, member, atom) for member in members[::2])
        return _get_variable(translator, members[1], atom), limits
    variable = _get_variable(translator, members[0] if len(relations) < 2 else (), atom)
    if not relations:
        return variable, ()
    if relations[0] == r"\in":
        return variable, translate_interval(translator, members[1], atom)
    if relations[0] in _BELOW:
        raise atom.make_error(rf"the lower limit of {variable} is unclear; write `a \le {variable} \le b`")
    return variable, (_translate_limit(translator, members[1], atom), "oo")
