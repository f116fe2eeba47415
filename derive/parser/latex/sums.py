"""Sums over sites, and their ranges."""

from itertools import pairwise

from derive.parser.latex.atoms import Atom, Atoms, format_atoms, split_atoms
from derive.parser.latex.fragments import Cursor, Fragment, find_names, quote_atoms
from derive.parser.latex.symbols import get_index_name
from derive.parser.latex.translator import Translator
from derive.parser.latex.vocabulary import get_base_name
from derive.parser.source import LocatedError

_ORDERS = frozendict({"<": "<", r"\le": "<=", r"\ne": "!=", ">": ">", r"\ge": ">="})
_REVERSED = frozendict({"<": ">", "<=": ">=", "!=": "!=", ">": "<", ">=": "<="})


class IndexRange:
    """What the scripts of a sum, or the range after a formula, say about some indices."""

    def __init__(self, translator: Translator, owner: Atom) -> None:
        self._translator, self._owner = translator, owner
        self.names: dict[str, None] = {}  # in the order in which they are typed
        self.upper_limits: dict[str, str] = {}
        self.orders: list[tuple[str, str, str]] = []  # between two indices, or an index and a site

    def make_error(self) -> LocatedError:
        forms = r"`i`, `i=1`, `i \le n`, `i<j`, `i \le j`, `i \ne j` or `1 \le i<j \le n`"
        return self._owner.make_error(
            f"the range of {quote_atoms(self._owner)} is not read; the forms are {forms}"
        )

    def add_conditions(self, atoms: Atoms, upper: Atoms = ()) -> None:
        """Reads comma-separated conditions, such as `i,j=1` or `1 \\le i<j \\le n`."""
        pending: list[str] = []
        head, *conditions = split_atoms(atoms, (":", ";", "|", r"\mid"))
        if conditions:
            for part in (head, *conditions):
                self.add_conditions(part, upper if part is head else ())
            return
        runs, is_upper_used = split_atoms(atoms), False
        while runs:
            run = runs.pop(0)
            members = split_atoms(run, (*_ORDERS, "=", r"\in"))
            relations = [atom.text for atom in run if atom.text in (*_ORDERS, "=", r"\in")]
            if not all(members):
                raise self.make_error()
            if not relations:
                pending += map(self._add_name, [(atom,) for atom in run])
            elif (
                relations == ["="]
                and [format_atoms(each) for each in runs[:1]] == [r"\dots"]
                and len(runs) > 1
            ):
                self._add_interval([*pending, self._add_name(members[0])], members[1], runs[1])
                pending, runs = [], runs[2:]
            elif relations[-1] in ("=", r"\in"):
                names = [*pending, *map(self._add_name, members[:-1])]
                self._add_chain(members[:-1], relations[:-1])
                self._add_interval(names, *self._get_limits(relations[-1], members[-1], upper))
                pending, is_upper_used = [], relations[-1] == "="
            else:
                is_left_open = (
                    format_atoms(members[0]) == "1" and len(members) == 2 and runs
                )  # 1 \le i, j \le n
                pending = self._add_bounded_chain(members, relations, pending, bool(is_left_open))
        if pending and self.orders:
            raise self.make_error()  # as in `k < i, j`
        if upper and not is_upper_used:
            self._add_upper_limit([name for name in self.names if name not in self.upper_limits], upper)

    def _add_bounded_chain(
        self, members: list[Atoms], relations: list[str], pending: list[str], is_left_open: bool
    ) -> list[str]:
        if format_atoms(members[0]) == "1" and relations[0] == r"\le":
            members, relations = members[1:], relations[1:]
        if relations and relations[-1] == r"\le" and self._get_size(members[-1]):
            names = [*pending, *map(self._add_name, members[:-1])]
            self._add_chain(members[:-1], relations[:-1])
            self._add_upper_limit(names, members[-1])
            return []
        if is_left_open and not relations:
            return [*pending, self._add_name(members[0])]
        order_count = len(self.orders)
        self._add_chain(members, relations)
        if unbounded := [
            name for name in pending if all(name not in order for order in self.orders[order_count:])
        ]:
            _, order, limit = self.orders[-1] if len(relations) == 1 else ("", "", "")
            if not limit or (limit in self.names and limit not in self._translator.outer_indices):
                raise self.make_error()  # `i, j < k` may bound both i and j, or j alone
            self.orders[order_count:order_count] = [(name, order, limit) for name in unbounded]
        return []

    def _get_limits(self, relation: str, value: Atoms, upper: Atoms) -> tuple[Atoms, Atoms]:
        if relation == "=":
            if not upper:
                raise self.make_error()
            return value, upper
        elements = (
            split_atoms(value[0].content)
            if len(value) == 1 and value[0].arguments and not value[0].has_scripts
            else []
        )
        if len(elements) == 1 and value[0].text in ("[", r"\llbracket"):
            return (value[0]._replace(text="1", arguments=()),), elements[0]
        is_listed = len(elements) == 3 and value[0].text == r"\{" and format_atoms(elements[1]) == r"\dots"
        if not (is_listed or (len(elements) == 2 and value[0].text == r"\llbracket")):
            raise self.make_error()
        return elements[0], elements[-1]

    def _add_interval(self, names: list[str], lower: Atoms, upper: Atoms) -> None:
        if format_atoms(lower) != "1":
            is_successor = format_atoms(lower[1:]) == "+1"
            if len(names) > 1:
                raise self.make_error()
            self.orders.append(
                (
                    names[0],
                    ">" if is_successor else ">=",
                    self._get_site(lower[:1] if is_successor else lower),
                )
            )
        self._add_upper_limit(names, upper)

    def _add_upper_limit(self, names: list[str], upper: Atoms) -> None:
        if size := self._get_size(upper):
            self.upper_limits |= dict.fromkeys(names, size)
        elif len(names) == 1:
            is_predecessor = format_atoms(upper[1:]) == "-1"
            site = self._get_site(upper[:1] if is_predecessor else upper)
            if site.isdigit():
                raise self._owner.make_error(f"the upper limit {site} is no size of the model")
            self.orders.append((names[0], "<" if is_predecessor else "<=", site))
            self.upper_limits[names[0]] = site if self._get_size(upper[:1]) else ""
        elif names:
            raise self.make_error()

    def _add_chain(self, members: list[Atoms], relations: list[str]) -> None:
        if any(relation not in _ORDERS for relation in relations) or (
            len(relations) > 1 and r"\ne" in relations
        ):
            raise self.make_error()
        names = [self._add_name(members[0]), *map(self._get_site, members[1:])]
        self.orders += [
            (a, _ORDERS[relation], b) for (a, b), relation in zip(pairwise(names), relations, strict=True)
        ]

    def _get_size(self, atoms: Atoms) -> str:
        is_number = all(atom.is_digit for atom in atoms)
        name = format_atoms(atoms) if is_number else get_index_name(atoms[0]) if len(atoms) == 1 else ""
        if len(atoms) == 1 and (match := self._translator.vocabulary.find_match(atoms, 0)):
            name = "" if match.rest.has_scripts else match.rule.template
        return name if name in self._translator.vocabulary.list_sizes() else ""

    def _get_site(self, atoms: Atoms) -> str:
        is_number = bool(atoms) and all(atom.is_digit and not atom.has_scripts for atom in atoms)
        return format_atoms(atoms) if is_number else self._get_size(atoms) or self._add_name(atoms)

    def _add_name(self, atoms: Atoms) -> str:
        name = get_index_name(atoms[0]) if len(atoms) == 1 else ""
        if atoms and self._translator.vocabulary.get_kind(get_base_name(atoms[0])) == "signal":
            raise self._owner.make_error(
                "a sum over configurations is not read; write it as a bracket, or as logZ"
            )
        if not name or self._translator.vocabulary.is_taken(name):
            raise self.make_error()
        self.names[name] = None
        return name


def read_sum(translator: Translator, cursor: Cursor) -> Fragment:
    """A sum, which covers the rest of its term."""
    atom = cursor.advance()
    index_range = IndexRange(translator, atom)
    if not atom.subscript or atom.primes:
        raise index_range.make_error()
    index_range.add_conditions(atom.subscript, atom.superscript)
    summed = _select_summed_indices(translator, index_range, atom)
    for name in index_range.names:
        if name not in summed and name not in translator.indices and name not in translator.variables:
            translator.record_free_index(name, atom)
            if any(name == limit and order != "!=" for _, order, limit in index_range.orders):
                translator.free_limits.setdefault(name, atom)
    translator.summed_indices.update(summed)
    translator.inferred_indices.update(summed if len(summed) > 1 and index_range.orders else ())
    with translator.bind_names(summed):
        body = translator.read_product(cursor)
    if (
        len(summed) > 1
        and index_range.orders
        and not _is_clearly_multiple(atom, index_range, summed, body.text)
    ):
        cause = f"{quote_atoms(atom)} may sum over {' and '.join(summed)}, or over {summed[0]} alone"
        raise atom.make_error(
            rf"{cause}; write `\sum_{{{summed[0]} : ...}}` or `\sum_{{{','.join(summed)} : ...}}`"
        )
    result = body.wrap(f"sum({_format_range(translator, index_range, summed)}, {{}})")
    translator.last_sum = atom.position, result.text, summed
    return result


def _is_clearly_multiple(atom: Atom, index_range: IndexRange, summed: list[str], body: str) -> bool:
    """Whether a sum with an order is over all of `summed`.

    `\\sum_{j \\ne i} x_j` may well fix i, and in `\\sum_{i \\le m} x_i`, m may be an undeclared size.
    """
    texts, used = [part.text for part in atom.subscript], find_names(body).intersection(summed)
    letters = [name.replace("ell", "l") for name in summed]
    is_next_letter = ord(letters[-1][0]) - ord(letters[-2][0]) in (0, 1)
    if not (summed[-1] in used or summed[-1] in index_range.upper_limits or is_next_letter):
        return False
    if texts[0] == "1" or "," in texts or len(summed) > 2:
        return True
    return letters == sorted(letters) and (r"\ne" not in texts or len(used) != 1)


def _select_summed_indices(translator: Translator, index_range: IndexRange, atom: Atom) -> list[str]:
    """The indices before a colon or an `=`; otherwise, all that have no value outside the sum."""
    names = list(index_range.names)
    head = split_atoms(atom.subscript, (":", "=", r"\in", "|", r"\mid"))
    outer = translator.outer_indices
    if atom.subscript[0].text == "1":  # an index with a stated range is bound anew
        outer -= {names[0], *index_range.upper_limits}
    if len(head) > 1:
        summed = [name for name in names if name in map(get_index_name, head[0])]
    else:
        summed = [name for name in names if name not in outer] if index_range.orders else names
    if not summed or summed[0] != names[0]:
        raise atom.make_error(f"the index {names[0]} of this sum already has a value outside it")
    return summed


def _format_range(translator: Translator, index_range: IndexRange, summed: list[str]) -> str:
    """The arguments of `sum` before its body."""
    orders, sizes = index_range.orders, translator.vocabulary.list_sizes()

    def add_limit(run: str, name: str) -> str:
        limit = index_range.upper_limits.get(name)
        return f"{run} in 1..{limit}" if limit and len(sizes) > 1 else run

    if not orders:
        return ", ".join(add_limit(name, name) for name in summed)
    if all(order in (">", ">=") for _, order, _ in orders) and len(summed) > 1:
        orders = [(b, _REVERSED[order], a) for a, order, b in reversed(orders)]
    run = [orders[0][0], *(b for _, _, b in orders)]
    limits = {index_range.upper_limits[name] for name in run if name in index_range.upper_limits}
    is_chain = all(first[2] == second[0] for first, second in pairwise(orders)) and sorted(run) == sorted(
        summed
    )
    if is_chain and len(limits) <= 1:
        chain = run[0] + "".join(f"<{b}" if order == "<" else f" {order} {b}" for _, order, b in orders)
        return add_limit(chain, next((name for name in run if name in index_range.upper_limits), run[0]))
    oriented = ((a, order, b) if a in summed else (b, _REVERSED[order], a) for a, order, b in orders)
    return f"{', '.join(add_limit(name, name) for name in summed)} for {', '.join(map(' '.join, oriented))}"
