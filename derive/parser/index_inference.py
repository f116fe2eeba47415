"""Scope analysis, and the size over which each index runs, inferred from all its uses in the file."""

from collections.abc import Sequence

from lark import Token, Tree
from sympy import Expr

from derive.expressions import Index
from derive.expressions.variables import format_index_count
from derive.parser.complexity import MAX_INDICES
from derive.parser.operators import INFINITY_NAMES, parse_positive_integer
from derive.parser.prior_builder import NAMED_PRIORS
from derive.parser.range_syntax import RangeSyntax, read_range
from derive.parser.source import SyntaxNode, get_span
from derive.parser.symbol_table import SymbolTable
from derive.parser.syntax import get_arguments
from derive.parser.tokens import DELTA_NAMES


class Axis:
    """An index, or one position in the index list of a name. A union-find class of axes has one size."""

    def __init__(self, token: Token, size: Expr | None = None) -> None:
        self.token, self.size, self._parent = token, size, self

    @property
    def root(self) -> Axis:
        axis = self
        while axis._parent is not axis:
            axis._parent = axis._parent._parent  # path halving
            axis = axis._parent
        return axis

    def unify(self, other: Axis) -> bool:
        """Merges the two classes. Returns False if they have different sizes."""
        root, other_root = self.root, other.root
        if root.size is not None and other_root.size is not None:
            return bool(root.size == other_root.size)
        other_root.size = other_root.size if root.size is None else root.size
        root._parent = other_root
        return True


type IndexScope = dict[str, Axis]


def get_binders(tree: SyntaxNode, symbols: SymbolTable) -> list[Token]:
    """The names that `tree` introduces: the indices of a sum, or the undeclared variable of an operator."""
    if tree.data == "sum":
        return list(read_range(tree.children[1], symbols).iterate_binders())
    if _has_limits(tree, symbols):
        return [token for token in get_arguments(tree)[1].children if not symbols.is_declared(token)]
    return []


def _has_limits(tree: SyntaxNode, symbols: SymbolTable) -> bool:
    """Whether `tree` has the form integral(f, t, LOWER, UPPER), or the same with sup or inf."""
    if tree.data != "call" or tree.children[0] not in ("integral", "sup", "inf"):
        return False
    arguments = get_arguments(tree)
    return not symbols.is_callable(tree.children[0]) and len(arguments) == 4 and arguments[1].data == "name"


class IndexInference:
    """Analyses the statements in order, and rejects undeclared names and unbound indices."""

    def __init__(self, symbols: SymbolTable) -> None:
        self.symbols, self.source = symbols, symbols.source
        self.free_indices: dict[str, IndexScope] = {}  # of each abbreviation and observation
        self._noises: dict[str, tuple[Token, list[Axis]]] = {}  # the first use, and the axes
        self._binders: dict[int, Axis] = {}  # by id(token), since a macro repeats a location
        self._unbound: IndexScope | None = None  # collects unbound indices, where they are allowed
        self._variables: frozenset[str] = frozenset()  # bound by an enclosing integral or extremum
        entries = symbols.declared.values()
        self._sizes = {
            size for entry in entries for size in ([entry.value] if entry.kind == "size" else entry.shape)
        }

    def get_index(self, axis: Axis) -> Index:
        size = axis.root.size
        if size is None and len(self._sizes) != 1:
            known = " or ".join(sorted(map(str, self._sizes)))
            cause = f"nothing says whether it runs to {known}" if known else "no signal has a size"
            hint = f"; write its range, as in `{axis.token} in 1..m` after `size m`"
            raise self.source.make_error(
                axis.token, f"the index {axis.token} indexes no signal, and {cause}{hint}"
            )
        index: Index = Index(str(axis.token), next(iter(self._sizes)) if size is None else size)
        return index

    def get_bound_index(self, binder: Token) -> Index:
        """The index that `binder` introduces."""
        return self.get_index(self._binders[id(binder)])

    def get_size(self, vector: Token) -> Expr:
        """The length of a `vector` that stands in an overlap."""
        return self.get_index(self._get_axes(vector, 1)[0]).size

    def get_shape(self, name: Token, index_count: int) -> list[Expr | None]:
        """The size of each axis of `name`, or None where nothing fixes it."""
        return [axis.root.size for axis in self._get_axes(name, index_count)]

    def analyze_statement(self, statement: SyntaxNode) -> None:
        self._unbound, self._variables = None, frozenset()
        if statement.data in ("let", "observe"):
            self._analyze_definition(statement)
            return
        is_claim = statement.data in ("check", "show")
        scope = self._bind_range(statement.children[1], {}) if is_claim else {}
        for child in statement.children:
            if isinstance(child, Tree) and child.data != "index_range":
                self._visit(child, scope)

    def _analyze_definition(self, statement: SyntaxNode) -> None:
        name, signature, relation, body, *over = statement.children
        scope = self._bind(signature.children if signature and signature.data == "sites" else [], {})
        self._unbound = {} if statement.data == "let" and not signature else None
        index_range = read_range(over[0] if over else None, self.symbols)
        if unknown := [token for token in index_range.iterate_binders() if token not in scope]:
            raise self.source.make_error(unknown[0], f"`{unknown[0]}` is not an index of {name}")
        self._unify_range(index_range, scope)
        self._variables = frozenset(NAMED_PRIORS if relation == "~" else ())
        self._visit(body, scope)
        self.free_indices[name] = self._unbound or scope

    def _bind_range(self, tree: SyntaxNode | None, outer: IndexScope) -> IndexScope:
        index_range = read_range(tree, self.symbols)
        for chain in index_range.chains:
            is_increasing = set(chain.operators) <= {"<"} and not chain.is_reversed
            if not is_increasing and (shadowing := [site for site in chain.sites if site in outer]):
                hint = "a condition on an outer index follows `for`, as in sum(j for j != i, ...)"
                raise self.source.make_error(
                    shadowing[0], f"the index {shadowing[0]} is bound already; {hint}"
                )
        scope = self._bind(list(index_range.iterate_binders()), outer)
        self._unify_range(index_range, scope)
        return scope

    def _unify_range(self, index_range: RangeSyntax, scope: IndexScope) -> None:
        for index, end in index_range.ends:
            size = parse_positive_integer(self.source, end, "a size") if end.type == "NUMBER" else None
            self._unify(scope[index], self._get_site_axis(end, scope) or Axis(end, size), end)
        for chain in (*index_range.chains, *index_range.conditions):
            for site in chain.sites:
                if (
                    site.type == "NAME"
                    and site not in scope
                    and self._unbound is None
                    and not self.symbols.is_declared(site)
                ):
                    cause = f"`{site}` is neither an index nor a size; declare a size with `size {site}`"
                    raise self.source.make_error(site, cause)
            self._unify_sites(chain.sites, scope)

    def _unify_sites(self, sites: Sequence[Token], scope: IndexScope) -> None:
        """Requires the indices among `sites` to run to one size, which is any size among them."""
        axes = [(site, axis) for site in sites if (axis := self._get_site_axis(site, scope))]
        axes.sort(key=lambda pair: not self.symbols.is_size(pair[0]))
        for site, axis in axes[1:]:
            self._unify(axis, axes[0][1], site)

    def _get_site_axis(self, site: Token, scope: IndexScope) -> Axis | None:
        """The axis of an index, or of a size, which names the last site. None for a number."""
        if site.type == "NUMBER":
            return None
        if self.symbols.is_size(site):
            return Axis(site, self.symbols.declared[site].value)
        self._require_index(site)
        return self._resolve_index(site, scope, site)

    def _bind(self, binders: list[Token], scope: IndexScope) -> IndexScope:
        self._limit_index_count(binders)
        bound: IndexScope = {}
        for token in binders:
            self._require_index(token)
            if token in bound:
                raise self.source.make_error(token, f"the index {token} stands here twice")
            bound[token] = self._binders[id(token)] = Axis(token)
        return scope | bound

    def _limit_index_count(self, tokens: list[Token]) -> None:
        if len(tokens) > MAX_INDICES:
            raise self.source.make_error(
                tokens[MAX_INDICES], f"this is past the limit of {MAX_INDICES} indices"
            )

    def _require_index(self, token: Token) -> None:
        if entry := self.symbols.find(token):
            role = f"the {entry.kind} of line {self.source.get_line(entry.token)}"
        elif token in self._variables:
            role = "a continuous variable"
        elif token.type != "NAME" or token == "logZ":
            role = "no name"
        else:
            return
        raise self.source.make_error(token, f"an index is needed here, and `{token}` is {role}")

    def _unify(self, axis: Axis, expected: Axis, location: Token) -> None:
        if not axis.unify(expected):
            cause = f"{axis.token} runs to {axis.root.size}, but here it has to run to {expected.root.size}"
            raise self.source.make_error(location, f"the index {cause}")

    def _visit(self, tree: SyntaxNode, scope: IndexScope) -> None:
        if tree.data == "name":
            self._visit_name(tree.children[0], scope)
        elif tree.data == "entry":
            self._visit_entry(tree.children[0], tree.children[1].children, scope)
        elif tree.data == "overlap":
            first, second = (self._get_axes(token, 1, in_overlap=True) for token in tree.children)
            if len(first) != len(second) or (first and not first[0].unify(second[0])):
                cause = "{} and {} differ in size, so they have no overlap".format(*tree.children)
                raise self.source.make_error(tree, cause)
        elif tree.data == "sum":
            self._visit(tree.children[2], self._bind_range(tree.children[1], scope))
        elif _has_limits(tree, self.symbols):
            self._visit_interval_operator(tree, scope)
        else:
            if tree.data == "chain" or (tree.data == "call" and tree.children[0] in DELTA_NAMES):
                operands = tree.children[::2] if tree.data == "chain" else get_arguments(tree)
                names = [operand.children[0] for operand in operands if operand.data == "name"]
                self._unify_sites([name for name in names if name in scope], scope)
            for child in tree.children:
                if isinstance(child, Tree):
                    self._visit(child, scope)

    def _visit_interval_operator(self, tree: SyntaxNode, scope: IndexScope) -> None:
        body, variable_tree, *limits = get_arguments(tree)
        [variable] = variable_tree.children
        if variable in scope or variable == "logZ":
            raise self.source.make_error(variable, f"`{variable}` is no continuous variable; rename it")
        outer = self._variables
        self._variables = outer.union(INFINITY_NAMES)
        for limit in limits:
            self._visit(limit, scope)
        self._variables = outer | {str(variable)}
        self._visit(variable_tree, scope)
        self._visit(body, scope)
        self._variables = outer

    def _visit_name(self, name: Token, scope: IndexScope) -> None:
        entry = self.symbols.find(name)
        if entry is None and (name in scope or name in self._variables or name in ("logZ", "pi")):
            return
        if entry and entry.kind == "abbreviation":  # its free indices are resolved at the point of use
            for axis in self._get_free_indices(name).values():
                self._unify(self._resolve_index(axis.token, scope, name), axis, name)
        else:
            self._get_axes(name, 0)

    def _visit_entry(self, name: Token, sites: list[Token], scope: IndexScope) -> None:
        self._limit_index_count(sites)
        for token, axis in zip(sites, self._get_axes(name, len(sites)), strict=True):
            site_axis = self._get_site_axis(token, scope)
            if site_axis and self.symbols.is_size(token) and not site_axis.unify(axis):
                cause = f"this index of {name} runs to {axis.root.size}, so its last site is not {token}"
                raise self.source.make_error(token, cause)
            if site_axis:
                self._unify(site_axis, axis, token)

    def _resolve_index(self, index: Token, scope: IndexScope, location: Token) -> Axis:
        if index in scope:
            return scope[index]
        if self._unbound is None:
            owner = "" if location is index else f" of `{location}`"
            cause = f"no sum binds the index {index}{owner}; write sum({index}, ...), or a site such as 1"
            raise self.source.make_error(location, cause)
        return self._unbound.setdefault(index, Axis(index))

    def _get_free_indices(self, name: Token) -> IndexScope:
        if name not in self.free_indices:
            raise self.symbols.make_forward_reference_error(name)
        return self.free_indices[name]

    def _get_axes(self, name: Token, index_count: int, in_overlap: bool = False) -> list[Axis]:
        """The axes of `name`, which is used with `index_count` indices."""
        entry, first_use = self.symbols.find(name), ""
        if entry is None:
            raise self.symbols.make_undeclared_error(name)
        if entry.kind == "noise" and not entry.shape:
            first, axes = self._noises.setdefault(name, (name, [Axis(name) for _ in range(index_count)]))
            first_use = f", as on line {self.source.get_line(first)}"
        elif entry.kind in ("abbreviation", "observation") and not entry.takes_arguments:
            axes = list(self._get_free_indices(name).values())
        else:
            axes = [Axis(name, size) for size in entry.shape]
        if len(axes) != index_count and not (in_overlap and entry.is_copy):
            expected = format_index_count(len(axes))
            hint = f"; write {name}[i] or {name}[1], or an overlap" if self.symbols.is_vector(name) else ""
            if not index_count and self.source.text.startswith("[", get_span(name)[1]) and axes:
                hint = "; a site is an index, a number or the size, with no arithmetic"
            raise self.source.make_error(name, f"the {entry.kind} `{name}` takes {expected}{first_use}{hint}")
        return axes
