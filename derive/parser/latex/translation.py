"""From a row of atoms to an expression in the language of derivation files: sums, products and dispatch.

Every function here and in its helper modules consumes its atoms whole, or raises a `LocatedError`.
"""

from collections.abc import Callable, Iterable, Mapping

from derive.parser.latex import averages, derivatives, elementary, intervals, sums, symbols
from derive.parser.latex.atoms import ALL_RELATIONS, SIGNS, UPRIGHT, Atom, Atoms
from derive.parser.latex.fragments import (
    SITE,
    Cursor,
    Fragment,
    Precedence,
    make_read_error,
    multiply_fragments,
    quote_atoms,
    raise_fragment,
    require_scalar,
)
from derive.parser.latex.limits import MAX_GROUP_DEPTH
from derive.parser.latex.translator import Factor, OpenSum, Translator

_OPERATORS = (r"\cdot", r"\times", "/", "*")
_READERS: Mapping[str, Callable[[Translator, Cursor], Fragment]] = frozendict({
    **dict.fromkeys(("(", "[", r"\{", "{"), elementary.read_group),
    **dict.fromkeys((r"\lvert", r"\lVert"), elementary.read_norm),
    **dict.fromkeys((r"\sup", r"\inf", r"\max", r"\min"), intervals.read_extremum),
    r"\langle": averages.read_bracket,
    r"\frac": derivatives.read_fraction,
    r"\partial": derivatives.read_partial,
    r"\sqrt": elementary.read_root,
    r"\binom": elementary.read_binomial,
    r"\sum": sums.read_sum,
    r"\int": intervals.read_integral,
})  # fmt: skip


class RowTranslator(Translator):
    """The grammar of sums and products. It passes each factor to the reader of its first atom."""

    def translate(self, atoms: Atoms, owner: Atom) -> Fragment:
        """The sum that `atoms` form. `owner` locates the error if there are none."""
        if not atoms:
            raise owner.make_error(f"an expression is missing at {quote_atoms(owner)}")
        cursor, outer_binders, outer_sums = Cursor(atoms), self.open_binders, self._open_sums
        self.open_binders = []
        terms: list[tuple[str, Fragment]] = []
        open_sum: OpenSum | None = None
        while start := cursor.peek():
            sign, open_binders = self._read_sign(cursor), list(self.open_binders)
            first_position, self._open_sums = (
                cursor.position,
                [*outer_sums, open_sum] if open_sum else outer_sums,
            )
            use_count = open_sum.use_count if open_sum else 0
            term = self._read_term(cursor)
            for variable, operator in open_binders:
                if self.vocabulary.may_depend_on(term.text, [variable]):
                    cause = f"it is unclear whether `{operator.text}` covers the later terms"
                    raise operator.make_error(f"{cause}; add parentheses")
            if terms and (term.is_vector, term.is_transposed) != (
                terms[0][1].is_vector,
                terms[0][1].is_transposed,
            ):
                raise start.make_error("this adds a vector and a number")
            if open_sum and open_sum.use_count > use_count:
                extended = f"{terms[-1][1].text[:-1]} {sign} {term.enclose(Precedence.PRODUCT)})"
                terms[-1] = "+", terms[-1][1]._replace(text=extended)
                continue
            if use_count and all(atom.text != r"\sum" for atom in atoms[first_position : cursor.position]):
                raise start.make_error("it is unclear whether the sum covers this term too; add parentheses")
            terms.append((sign, term))
            open_sum = self._find_open_sum(atoms[first_position], sign, term)
        self.open_binders, self._open_sums = outer_binders, outer_sums
        if len(terms) == 1 and terms[0][0] == "+":
            return terms[0][1]
        text = "".join(f" {sign} {term.enclose(Precedence.PRODUCT)}" for sign, term in terms)
        text, length = text[3:] if text[1] == "+" else f"-{text[3:]}", max(term.length for _, term in terms)
        return Fragment(text, Precedence.SUM, length, terms[0][1].is_transposed)

    def _find_open_sum(self, first: Atom, sign: str, term: Fragment) -> OpenSum | None:
        """A sum with a sign or a factor before it is never extended: its reach would change the value."""
        is_whole_term = self.last_sum is not None and self.last_sum[:2] == (first.position, term.text)
        if not (self.last_sum and is_whole_term and sign == "+" and first.text == r"\sum"):
            return None
        return OpenSum(frozenset(self.last_sum[2]).difference(self.free_indices))

    def _read_sign(self, cursor: Cursor) -> str:
        signs = []
        while cursor.peek_text() in SIGNS:
            signs.append(self._require_plain(cursor.advance()).text)
        if signs[1:] not in ([], ["-"]) or signs == ["-", "-"]:
            raise cursor.atoms[cursor.position - 1].make_error("two signs follow one another here")
        return signs[-1] if signs else "+"

    def _require_plain(self, atom: Atom) -> Atom:
        if atom.has_scripts:
            raise atom.make_error(f"{quote_atoms(atom)} has no meaning here")
        return atom

    def _read_term(self, cursor: Cursor) -> Fragment:
        factors = self.read_factors(cursor)
        while cursor.peek_text() == "|":
            factors = derivatives.read_evaluation(self, cursor.advance(), factors)
            if cursor.peek_text() not in ("", "|", *SIGNS):
                factors = self.read_factors(cursor, earlier=factors)
        return self.multiply(factors)

    def read_product(self, cursor: Cursor) -> Fragment:
        """The rest of the current term."""
        return self.multiply(self.read_factors(cursor))

    def read_factors(
        self, cursor: Cursor, stops_at: Callable[[Atom], bool] | None = None, earlier: Iterable[Factor] = ()
    ) -> list[Factor]:
        """At least one factor, then those up to the end of the term or to an atom that meets `stops_at`."""
        factors = list(earlier)
        while True:
            has_operator = bool(factors) and cursor.peek_text() in _OPERATORS
            atom = cursor.peek(has_operator)
            if factors and stops_at and atom and stops_at(atom):
                return factors
            if factors and cursor.peek_text() in ("", "|", *SIGNS):
                return factors
            operator = self._require_plain(cursor.advance()).text if has_operator else ""
            if factors and not operator:
                self._reject_ambiguous_juxtaposition(factors[-1], cursor)
            fragment = self.read_factor(cursor)
            assert atom is not None
            factors.append(Factor(operator, atom, fragment))

    def _reject_ambiguous_juxtaposition(self, previous: Factor, cursor: Cursor) -> None:
        last, atom = cursor.atoms[cursor.position - 1], cursor.atoms[cursor.position]
        if previous.operator == "/" and (atom.is_symbol or atom.arguments or atom.text[0] == "\\"):
            raise atom.make_error(rf"it is unclear whether {quote_atoms(atom)} is under the `/`; use \frac")
        if atom.is_digit and (
            last.is_digit or any(part.is_digit for part in (*last.superscript, *last.subscript))
        ):
            raise atom.make_error("this number follows another; add braces or an operator")
        is_numeric_fraction = atom.text == r"\frac" and all(
            a.is_digit for part in atom.arguments for a in part
        )
        if last.is_digit and not last.has_scripts and is_numeric_fraction:
            raise atom.make_error(r"this may be a mixed number or a product; write `+` or `\cdot`")

    def read_factor(self, cursor: Cursor) -> Fragment:
        if (atom := cursor.peek()) is None or atom.text in SIGNS:
            previous = cursor.atoms[max(cursor.position - 1, 0)]
            raise previous.make_error(f"an operand is missing after {quote_atoms(previous)}")
        self._depth += 1
        if self._depth > MAX_GROUP_DEPTH:
            raise atom.make_error(f"this is nested deeper than the limit of {MAX_GROUP_DEPTH}")
        fragment = self._dispatch_factor(cursor, atom)
        self._depth -= 1
        return fragment

    def _dispatch_factor(self, cursor: Cursor, atom: Atom) -> Fragment:
        name = symbols.get_index_name(atom._replace(superscript=()))
        is_local = name in self.variables and not self.vocabulary.get_kind(name)  # it hides a rule
        if not is_local and (match := self.vocabulary.find_match(cursor.atoms, cursor.position)):
            return symbols.read_match(self, cursor, match)
        if atom.text in _READERS:
            return _READERS[atom.text](self, cursor)
        if (atom.is_digit and not atom.font) or (atom.text == "." and cursor.peek_text(1).isdigit()):
            return elementary.read_number(self, cursor)
        if fragment := symbols.read_known_symbol(self, cursor):
            return fragment
        if averages.is_expectation(self, atom, cursor.peek(1)):
            return averages.read_expectation(self, cursor)
        if atom.font == UPRIGHT and atom.text in ("Var", "var", "Cov", "cov"):
            return averages.read_moment(self, cursor)
        if fragment := elementary.read_builtin(self, cursor):
            return fragment
        if atom.is_symbol:
            raise symbols.make_undeclared_error(self, cursor)
        if atom.text in ALL_RELATIONS or atom.text in ",;.:|" or atom.text in _OPERATORS:
            raise atom.make_error(f"{quote_atoms(atom)} cannot stand here")
        raise make_read_error([atom], "has no meaning that derive knows")

    def multiply(self, factors: list[Factor]) -> Fragment:
        """The product of `factors`, with each pair of vectors contracted."""
        product: list[tuple[str, Fragment]] = []
        open_index, has_dot = None, False
        for operator, atom, fragment in factors:
            has_dot |= open_index is not None and operator == r"\cdot"
            if operator == "/":
                require_scalar(fragment, atom)
            if fragment.is_vector and open_index is not None:
                product[open_index] = (
                    "",
                    self._contract_factors(product[open_index][1], fragment, has_dot, atom),
                )
                open_index, has_dot = None, False
                continue
            open_index = len(product) if fragment.is_vector else open_index
            product.append(("/" if operator == "/" else "", fragment))
        return multiply_fragments(product)

    def _contract_factors(self, first: Fragment, second: Fragment, has_dot: bool, location: Atom) -> Fragment:
        if second.is_transposed or not (has_dot or first.is_transposed):
            raise location.make_error(
                r"two vectors are multiplied by `\cdot`, or as `x^\top y`; matrices are not read"
            )
        if first.is_transposed or self.vocabulary.dot == "sum":
            return self.contract_vectors(first, second)
        if not self.vocabulary.dot:
            comments = "`% derive: dot overlap` or `% derive: dot sum`"
            raise location.make_error(f"a dot between vectors may carry 1/n or not; write {comments}")
        if first.vector_name and second.vector_name:
            return Fragment(f"{first.vector_name}.{second.vector_name}", Precedence.PRODUCT)
        sizes = self.vocabulary.list_sizes()
        length = first.length or second.length or (min(sizes) if len(sizes) == 1 else "")
        if not length or f",{SITE}" in first.text + second.text:
            raise location.make_error("it is unclear by which size this overlap divides; write it as a sum")
        return Fragment(f"{self.contract_vectors(first, second).text}/{length}", Precedence.PRODUCT)

    def contract_vectors(self, first: Fragment, second: Fragment) -> Fragment:
        """The sum over the sites of the product of two vectors."""
        is_square = first.text == second.text
        entry = (
            raise_fragment(first, Fragment("2"))
            if is_square
            else multiply_fragments([("", first), ("", second)])
        )
        index = self.create_index()
        return Fragment(f"sum({index}, {entry.text.replace(SITE, index)})")

    def apply_scripts(self, fragment: Fragment, atom: Atom) -> Fragment:
        """`fragment` with the scripts of `atom`: a site of a vector, then a power or a transpose."""
        if atom.primes:
            raise atom.make_error(
                rf"only a function takes a prime; for {quote_atoms(atom)}, write `\partial_t`"
            )
        if atom.subscript:
            if not fragment.is_vector:
                raise atom.make_error(
                    f"the subscript of {quote_atoms(atom)} has no meaning that derive knows"
                )
            site = symbols.translate_site(self, atom.subscript)
            fragment = Fragment(fragment.text.replace(SITE, site), fragment.precedence)
        if not atom.superscript:
            return fragment
        if fragment.is_vector:
            if [part.text for part in atom.superscript] not in ([r"\top"], ["T"]):
                cause = r"is a power of a vector; for replicas, write `% derive: replicas superscript`"
                raise atom.make_error(f"{quote_atoms(atom)} {cause}")
            return fragment._replace(is_transposed=not fragment.is_transposed)
        if (
            len(atom.superscript) == 1
            and atom.superscript[0].text == "("
            and len(atom.superscript[0].content) == 1
        ):
            raise make_read_error([atom], "has a superscript in parentheses, which is no power")
        return raise_fragment(fragment, self.translate_scalar(atom.superscript, atom))
