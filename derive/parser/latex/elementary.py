"""Numbers, parentheses, roots, norms, elementary functions and remainders."""

from math import factorial

from derive.parser.latex.atoms import (
    FUNCTION_COMMANDS,
    SIGNS,
    UPRIGHT,
    Atom,
    format_atoms,
    split_atoms,
    split_script,
)
from derive.parser.latex.fragments import (
    Cursor,
    Fragment,
    Precedence,
    make_read_error,
    quote_atoms,
    raise_fragment,
    require_scalar,
)
from derive.parser.latex.symbols import translate_site
from derive.parser.latex.translator import Translator
from derive.parser.latex.vocabulary import get_base_name
from derive.parser.tokens import FUNCTIONS

PARENTHESES = ("(", "[", r"\{", "{")
_FUNCTION_SPELLINGS = frozendict(
    arcsin="asin", arccos="acos", th="tanh", ch="cosh", sh="sinh", sgn="sign", artanh="atanh", argth="atanh",
    arcsinh="asinh", arsinh="asinh", arccosh="acosh", arcosh="acosh",
)  # fmt: skip
_INVERTIBLE = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_MAX_BINOMIAL_ORDER = 9


def read_number(translator: Translator, cursor: Cursor) -> Fragment:
    text = (last := cursor.advance()).text
    while not last.has_scripts and (atom := cursor.peek()) and not atom.font:
        is_point = atom.text == "." and "." not in text and cursor.peek_text(1).isdigit()
        if not (atom.is_digit or is_point):
            break
        text += (last := cursor.advance()).text
    return translator.apply_scripts(Fragment(f"0{text}" if text[0] == "." else text), last)


def read_group(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    inner = translator.translate(atom.content, atom)
    if inner.precedence is Precedence.PRODUCT:
        inner = inner.wrap("({})")
    return translator.apply_scripts(inner, atom)


def read_root(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    radicand, *degree = (translator.translate_scalar(argument, atom) for argument in atom.arguments)
    if degree:
        root = raise_fragment(radicand, Fragment(f"1/{degree[0].enclose(Precedence.ATOM)}"))
        return translator.apply_scripts(root, atom)
    return translator.apply_scripts(radicand.wrap("sqrt({})"), atom)


def read_binomial(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    top, bottom = (translator.translate_scalar(argument, atom) for argument in atom.arguments)
    if bottom.text not in map(str, range(1, _MAX_BINOMIAL_ORDER + 1)):
        raise atom.make_error(f"the lower entry of a binomial must be a number up to {_MAX_BINOMIAL_ORDER}")
    factors = [top.enclose(Precedence.ATOM), *(f"({top.text} - {k})" for k in range(1, int(bottom.text)))]
    return translator.apply_scripts(Fragment(f"({' '.join(factors)}/{factorial(int(bottom.text))})"), atom)


def read_norm(translator: Translator, cursor: Cursor) -> Fragment:
    """An absolute value, or the Euclidean norm of a vector, which carries no 1/n."""
    atom = cursor.advance()
    inner = translator.translate(atom.content, atom)
    if not inner.is_vector:
        if atom.text == r"\lVert":
            raise make_read_error([atom], "is the norm of something that is no vector")
        return translator.apply_scripts(inner.wrap("abs({})"), atom)
    if format_atoms(atom.subscript) not in ("", "2"):
        raise make_read_error([atom], "is a norm other than the Euclidean one")
    square, power = translator.contract_vectors(inner, inner), format_atoms(atom.superscript)
    if power in ("2", "4", "6", "8") and not atom.primes:
        return square if power == "2" else raise_fragment(square, Fragment(str(int(power) // 2)))
    return translator.apply_scripts(square.wrap("sqrt({})"), atom._replace(subscript=()))


def get_function_name(atom: Atom | None) -> str:
    """The name of the elementary function that `atom` denotes; otherwise empty."""
    if atom is None or not (atom.text in FUNCTION_COMMANDS or atom.font == UPRIGHT):
        return ""
    name = atom.text.removeprefix("\\")
    name = _FUNCTION_SPELLINGS.get(name, name)
    return name if name in FUNCTIONS else ""


def read_builtin(translator: Translator, cursor: Cursor) -> Fragment | None:
    """A function, a constant or a remainder whose letter the manuscript does not declare; otherwise None."""
    atom = cursor.atoms[cursor.position]
    if get_function_name(atom):
        return _read_function(translator, cursor)
    if atom.text == r"\pi" and not atom.font:
        return translator.apply_scripts(Fragment("pi"), cursor.advance())
    if atom.text == "e" and atom.font in ("", UPRIGHT) and not atom.subscript and not atom.primes:
        cursor.advance()
        return (
            translator.translate_scalar(atom.superscript, atom).wrap("exp({})")
            if atom.superscript
            else Fragment("exp(1)")
        )
    if atom.text == r"\delta" and len(elements := split_script(atom.subscript)) == 2 and all(elements):
        sites = ", ".join(translate_site(translator, element) for element in elements)
        return translator.apply_scripts(
            Fragment(f"KroneckerDelta({sites})"), cursor.advance()._replace(subscript=())
        )
    if atom.text in ("O", "o") and cursor.peek_text(1) in ("(", "["):
        return _read_remainder(translator, cursor.advance(), cursor.advance())
    return None


def _read_remainder(translator: Translator, atom: Atom, group: Atom) -> Fragment:
    limit = atom.subscript[:1] if format_atoms(atom.subscript[1:]) in ("", r"\to\infty") else atom.subscript
    variable = get_base_name(limit[0]) if len(limit) == 1 and not limit[0].has_scripts else ""
    if (limit and translator.vocabulary.get_kind(variable) != "size") or atom.superscript or atom.primes:
        raise make_read_error([atom, group], "is a remainder whose subscript is no size")
    scale = translator.translate_scalar(group.content, group).text
    return translator.apply_scripts(
        Fragment(f"{atom.text}({scale}{f', {variable}' * bool(variable)})"), group
    )


def _read_function(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    name, power = get_function_name(atom), atom.nucleus._replace(superscript=atom.superscript)
    if format_atoms(atom.superscript) == "-1" and name in _INVERTIBLE:
        name, power = f"a{name}", atom.nucleus
    is_binary_log = name == "log" and format_atoms(atom.subscript) == "2"
    if (
        (atom.subscript and not is_binary_log)
        or atom.primes > (name == "tanh")
        or not all(a.is_digit for a in power.superscript)
    ):
        raise make_read_error([atom], "has a script that derive cannot read")
    if name in ("log", "ln"):
        _reject_partition_function(translator, cursor, atom)
    group = cursor.peek()
    if (
        group
        and group.text in PARENTHESES
        and not translator.vocabulary.find_match(cursor.atoms, cursor.position)
    ):
        if group.superscript and name in ("log", "ln"):
            raise group.make_error(
                r"this power may be inside the logarithm or outside; write `\log^2`, or add parentheses"
            )
        parts = [
            translator.translate_scalar(part, group).text for part in split_atoms(cursor.advance().content)
        ]
        call = translator.apply_scripts(Fragment(f"{name}({', '.join(parts)})"), group)
    else:
        call = _read_bare_argument(translator, cursor, atom).wrap(f"{name}({{}})")
    if atom.primes:
        if call.precedence is not Precedence.ATOM:
            raise make_read_error([atom], "has both a prime and a power")
        call = call.wrap("(1 - {}^2)")
    return translator.apply_scripts(call.wrap("({}/log(2))") if is_binary_log else call, power)


def _read_bare_argument(translator: Translator, cursor: Cursor, function: Atom) -> Fragment:
    """One factor. `\\log 2 \\cosh x` and `\\tanh \\beta h` are refused."""
    first = cursor.peek() or function
    argument = require_scalar(translator.read_factor(cursor), first)
    following = cursor.peek()
    is_closed = (
        first.text in (r"\lvert", r"\langle")
        and following is not None
        and following.text in (r"\cdot", r"\times")
    )
    is_next_function = (
        get_function_name(following)
        and get_function_name(function) not in ("log", "ln", "exp")
        and not first.is_digit
    )
    if following and following.text not in ("|", *SIGNS) and not is_closed and not is_next_function:
        cause = (
            f"it is unclear whether {quote_atoms(following)} is in the argument of {quote_atoms(function)}"
        )
        raise following.make_error(f"{cause}; add parentheses")
    return argument


def _reject_partition_function(translator: Translator, cursor: Cursor, function: Atom) -> None:
    """Proposes the rule for `\\log Z`, where Z is undeclared or a noise."""
    atom, vocabulary = cursor.peek(), translator.vocabulary
    if atom is None or atom.text != "Z" or vocabulary.find_match(cursor.atoms, cursor.position):
        return
    name = get_base_name(atom)
    if vocabulary.get_kind(name) in ("", "noise") and not any(
        s.name for s in vocabulary.definitions.get(name, ())
    ):
        arguments = [group] if (group := cursor.peek(1)) and group.text == "(" else []
        raise make_read_error([function, atom, *arguments], "is not declared", "logZ")
