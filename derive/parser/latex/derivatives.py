"""Fractions, derivatives, and the bar that evaluates at a point."""

from typing import NamedTuple

from derive.parser.latex.atoms import UPRIGHT, Atom, Atoms, format_atoms, split_atoms, split_script
from derive.parser.latex.fragments import (
    Cursor,
    Fragment,
    Precedence,
    find_names,
    is_name,
    multiply_fragments,
    quote_atoms,
)
from derive.parser.latex.symbols import reject_apparent_call
from derive.parser.latex.translator import Factor, Translator

_MAX_ORDER_DIGITS = 2


class _Operator(NamedTuple):
    """A derivative: each variable with its order."""

    atom: Atom
    variables: list[tuple[str, int]]
    is_partial: bool

    @property
    def names(self) -> set[str]:
        return {variable.partition("[")[0] for variable, _ in self.variables}


def split_differentials(atoms: Atoms) -> Atoms:
    """`atoms`, with an upright word such as `dt` as its two letters."""
    return tuple(
        part
        for atom in atoms
        for part in (
            (atom.nucleus._replace(text="d"), atom._replace(text=atom.text[1], font=""))
            if atom.font == UPRIGHT and len(atom.text) == 2 and atom.text[0] == "d"
            else (atom,)
        )
    )


def is_differential(translator: Translator, atom: Atom) -> bool:
    """Whether `atom` is the letter d of a differential. An italic d that is declared is not."""
    is_free = not translator.vocabulary.is_taken("d") and "d" not in translator.variables
    return atom.text == "d" and not atom.subscript and (atom.font == UPRIGHT or (not atom.font and is_free))


def _is_leibniz(translator: Translator, atom: Atom) -> bool:
    if atom.text != r"\frac" or not all(atom.arguments):
        return False
    top, bottom = (split_differentials(argument) for argument in atom.arguments)
    if top[0].text == bottom[0].text == r"\partial":
        return not top[0].subscript and not bottom[0].subscript
    if top[0].text == bottom[0].text == "d" and len(bottom) > 1 and not is_differential(translator, top[0]):
        raise atom.make_error(r"this may be a derivative, but d is declared; write `\mathrm{d}`, or cancel d")
    return top[0].text == bottom[0].text == "d" and is_differential(translator, top[0])


def read_fraction(translator: Translator, cursor: Cursor) -> Fragment:
    atom = cursor.advance()
    if _is_leibniz(translator, atom):
        return _read_leibniz(translator, cursor, atom)
    top, bottom = (
        translator.translate(atom.arguments[0], atom),
        translator.translate_scalar(atom.arguments[1], atom),
    )
    return translator.apply_scripts(multiply_fragments([("", top), ("/", bottom)]), atom)


def _get_order(atom: Atom) -> int:
    text = format_atoms(atom.superscript) or "1"
    if not (text.isascii() and text.isdigit()) or len(text) > _MAX_ORDER_DIGITS or atom.primes:
        raise atom.make_error(f"the order in {quote_atoms(atom)} must be a number")
    return int(text)


def _translate_variable(translator: Translator, atoms: Atoms, owner: Atom) -> str:
    variable = translator.translate_scalar(atoms, owner)
    if not is_name(variable.text.partition("[")[0]) or variable.precedence < Precedence.ATOM:
        raise atoms[0].make_error(f"{quote_atoms(*atoms)} is no variable")
    return variable.text


def _read_leibniz(translator: Translator, cursor: Cursor, atom: Atom) -> Fragment:
    top, bottom = (split_differentials(argument) for argument in atom.arguments)
    variables = []
    if len(bottom) % 2 or any(sign.text != top[0].text for sign in bottom[::2]) or atom.has_scripts:
        raise atom.make_error(f"{quote_atoms(atom)} is no derivative that derive can read")
    for sign, variable in zip(bottom[::2], bottom[1::2], strict=True):
        name = _translate_variable(translator, (variable._replace(superscript=()),), sign)
        variables.append((name, _get_order(variable._replace(primes=0)) * _get_order(sign)))
    if sum(order for _, order in variables) != _get_order(top[0]):
        raise atom.make_error("the orders above and below this derivative differ")
    operator = _Operator(atom, variables, top[0].text == r"\partial")
    if len(top) == 1:
        return _read_operand(translator, cursor, operator)
    call_count = len(translator.calls)
    operand = translator.translate(top[1:], atom)
    derivative = _differentiate(translator, operator, operand, call_count)
    group = cursor.peek()
    is_bare_function = len(top) == 2 and len(translator.calls) == call_count + 1 and not top[1].arguments
    if not (is_bare_function and group and group.text == "("):
        reject_apparent_call(translator, cursor, derivative, is_quantity=True)
        return derivative
    formals, values = translator.calls[-1].arguments, split_atoms(cursor.advance().content, ",;")
    if len(values) != len(formals):
        raise group.make_error(f"{quote_atoms(top[1])} takes the arguments {', '.join(formals)}")
    point = [
        (f, translator.translate_scalar(value, group).text) for f, value in zip(formals, values, strict=True)
    ]
    assignments = ", ".join(f"{formal} = {value}" for formal, value in point if formal != value)
    return translator.apply_scripts(
        derivative.wrap(f"at({{}}, {assignments})") if assignments else derivative, group
    )


def read_partial(translator: Translator, cursor: Cursor) -> Fragment:
    """`\\partial_t`, `\\partial_t^2` or `\\partial_{st}`."""
    atom = cursor.advance()
    names = [_translate_variable(translator, element, atom) for element in split_script(atom.subscript)]
    order = _get_order(atom)
    if not names or (len(names) > 1 and atom.superscript and order != len(names)):
        raise atom.make_error(r"write this derivative as `\partial_t f` or `\frac{\partial f}{\partial t}`")
    variables = [(name, order if len(names) == 1 else 1) for name in names]
    return _read_operand(translator, cursor, _Operator(atom, variables, is_partial=True))


def _read_operand(translator: Translator, cursor: Cursor, operator: _Operator) -> Fragment:
    """The rest of the term up to the next derivative, provided that only one of its factors varies."""
    bar = cursor.advance() if cursor.peek_text() == "|" else None
    call_count = len(translator.calls)
    factors = translator.read_factors(
        cursor, lambda atom: atom.text == r"\partial" or _is_leibniz(translator, atom)
    )
    varying = [f for f in factors if translator.vocabulary.may_depend_on(f.fragment.text, operator.names)]
    if len(varying) > 1:
        cause = f"it is unclear whether the derivative covers {quote_atoms(varying[1].atom)}; add parentheses"
        raise varying[1].atom.make_error(cause)
    if varying and varying[0] is not factors[0] and factors[0].atom.text in ("(", "["):
        raise varying[0].atom.make_error("it is unclear whether the derivative covers this; add parentheses")
    derivative = _differentiate(translator, operator, translator.multiply(factors), call_count)
    return derivative.wrap(f"at({{}}, {_format_point(_read_point(translator, bar))})") if bar else derivative


def _differentiate(
    translator: Translator, operator: _Operator, operand: Fragment, call_count: int
) -> Fragment:
    """Refuses `\\partial_t F(0)` and the like among the calls since `call_count`: F'(0) may be meant."""
    for atom, arguments in translator.calls[call_count:]:
        for name in operator.names.intersection(arguments):
            others = " ".join(value for formal, value in arguments.items() if formal != name)
            is_composite = arguments[name] != name or name in find_names(others)
            is_whole = operand.precedence is Precedence.ATOM and len(translator.calls) == call_count + 1
            if is_composite and (
                operator.is_partial or (is_whole and name not in find_names(arguments[name]))
            ):
                cause = f"{quote_atoms(atom)} may be differentiated before or after its arguments are set"
                raise atom.make_error(
                    rf"{cause}; use a prime, `\big|_{{{name}=...}}` or `\frac{{d}}{{d{name}}}`"
                )
    for variable, order in operator.variables:
        operand = operand.wrap(f"diff({{}}, {variable}{f', {order}' * (order != 1)})")
    return operand


def _read_point(translator: Translator, bar: Atom) -> dict[str, str]:
    point = {}
    for assignment in split_atoms(bar.subscript):
        *variables, value = split_atoms(assignment, "=")
        if not variables or bar.superscript or bar.primes:
            raise bar.make_error(r"this bar has no partner, and no point such as `\big|_{t=0}`")
        for variable in variables:
            point[_translate_variable(translator, variable, bar)] = translator.translate_scalar(
                value, bar
            ).text
    return point


def _format_point(point: dict[str, str]) -> str:
    return ", ".join(f"{variable} = {value}" for variable, value in point.items())


def read_evaluation(translator: Translator, bar: Atom, factors: list[Factor]) -> list[Factor]:
    """`factors`, with the last one evaluated at the point of `bar`. No other may depend on that point."""
    point = _read_point(translator, bar)
    varying = [f for f in factors if translator.vocabulary.may_depend_on(f.fragment.text, point)]
    if len(varying) > 1:
        raise bar.make_error(r"it is unclear which factors this bar covers; use `\left. ... \right|`")
    whole = translator.multiply(factors).wrap(f"at({{}}, {_format_point(point)})")
    return [factors[0]._replace(fragment=whole)]
