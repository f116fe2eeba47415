"""Abbreviations with arguments, such as `let R(a, b) = a.b`, expanded in the syntax tree.

An abbreviation whose arguments are all declared parameters, such as `let F(t) = E[logZ]`, is no macro: its
body can depend on t through the Hamiltonian. It stays in the tree and becomes a `Definition`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from lark import Token, Tree

from derive.parser.complexity import MAX_ARGUMENTS, MAX_EXPANDED_NODES
from derive.parser.index_inference import IndexInference, get_binders
from derive.parser.source import SyntaxNode
from derive.parser.syntax import get_arguments, limit_nesting

_INTERVAL_OPERATORS = ("integral", "sup", "inf")
_SITE_LISTS = ("sites", "site_chain", "range_end")  # the rules whose tokens are sites


class _Macro(NamedTuple):
    formals: tuple[Token, ...]
    parameters: tuple[Token, ...]  # those of `formals` that are declared parameters
    body: SyntaxNode


class MacroExpander:
    """Expands each statement just before `inference` analyses it. Each expansion has new tokens."""

    def __init__(self, inference: IndexInference) -> None:
        self._inference, self._symbols, self._source = inference, inference.symbols, inference.source
        self._macros: dict[str, _Macro] = {}
        self._defined: set[str] = set()
        self._names_in_lets: dict[str, set[str]] = {}
        self._node_count = 0
        self._is_needed = any(entry.takes_arguments for entry in self._symbols.declared.values())

    def expand_statement(self, statement: SyntaxNode) -> SyntaxNode | None:
        """`statement` with its macro calls expanded, or None if it defines a macro."""
        if not self._is_needed:
            return statement
        with self._source.locate_errors(statement):
            statement = self._expand(statement)
        limit_nesting(self._source, statement)
        if statement.data == "let":
            self._names_in_lets[str(statement.children[0])] = self._collect_dependencies(
                statement.children[-1]
            )
        if statement.data != "let" or not self._symbols.takes_arguments(statement.children[0]):
            return statement
        name, signature, _, body = statement.children
        formals = tuple(signature.children)
        parameters = self._select_parameters(formals, body)
        self._defined.add(str(name))
        if parameters == formals:
            return statement
        self._macros[str(name)] = _Macro(formals, parameters, body)
        return None

    def _select_parameters(self, formals: tuple[Token, ...], body: SyntaxNode) -> tuple[Token, ...]:
        """The `formals` that are declared parameters, except those that `body` uses as vectors or sites."""
        if len(formals) > MAX_ARGUMENTS:
            raise self._source.make_error(formals[-1], f"this is past the limit of {MAX_ARGUMENTS} arguments")
        kinds = {formal: entry.kind for formal in formals if (entry := self._symbols.find(formal))}
        for index, formal in enumerate(formals):
            if formal in formals[:index]:
                raise self._source.make_error(formal, f"the argument {formal} stands here twice")
            if kinds.get(formal) in ("size", "function") or self._symbols.takes_arguments(formal):
                raise self._source.make_error(
                    formal, f"`{formal}` is a {kinds[formal]}; rename this argument"
                )
        non_scalars = {
            child
            for node in _walk(body)
            if node.data in ("overlap", "entry", *_SITE_LISTS)
            for child in node.children
            if isinstance(child, Token)
        }
        return tuple(f for f in formals if kinds.get(f) == "parameter" and f not in non_scalars)

    def _expand(self, tree: SyntaxNode) -> SyntaxNode:
        tree = _rebuild(tree, [self._expand(c) if isinstance(c, Tree) else c for c in tree.children])
        name = tree.children[0] if tree.data in ("call", "name") else None
        if name is None or not self._symbols.takes_arguments(name):
            return tree
        if name not in self._defined and tree.data == "call":
            raise self._symbols.make_forward_reference_error(name)
        if name not in self._macros:
            return tree
        macro = self._macros[name]
        arguments = get_arguments(tree) if tree.data == "call" and not tree.children[1] else []
        if len(arguments) != len(macro.formals):
            raise self._source.make_error(tree, f"{name} is called as {name}({', '.join(macro.formals)})")
        return self._instantiate(macro, dict(zip(macro.formals, arguments, strict=True)), tree)

    def _instantiate(self, macro: _Macro, arguments: dict[Token, SyntaxNode], call: SyntaxNode) -> SyntaxNode:
        assignments = [_rebuild(call, [name, arguments.pop(name)], "assignment") for name in macro.parameters]
        if captured := self._collect_names(*arguments.values()).intersection(macro.parameters):
            cause = f"{min(captured)} is an argument of {call.children[0]}, so no other argument can hold it"
            raise self._source.make_error(call, cause)
        body = self._substitute(macro.body, arguments, call)
        if assignments:
            body = _rebuild(call, [body, *assignments], "substitution")
        return _rebuild(call, [body], "group")

    def _substitute(
        self, tree: SyntaxNode, arguments: Mapping[Token, SyntaxNode], call: SyntaxNode
    ) -> SyntaxNode:
        """A copy of `tree` with `arguments` in place of their names. No binder captures a name of theirs."""
        self._node_count += 1
        if self._node_count > MAX_EXPANDED_NODES:
            cause = (
                f"with its abbreviations expanded, the file is past the limit of {MAX_EXPANDED_NODES} parts"
            )
            raise self._source.make_error(call, cause)
        if tree.data == "name" and tree.children[0] in arguments:
            argument = self._substitute(arguments[tree.children[0]], {}, call)
            if argument.data == "name":
                return _rebuild(tree, argument.children)
            return _rebuild(tree, [argument], "argument")
        if tree.data == "name" and (indices := self._get_implicit_indices(tree)):
            sites = _rebuild(
                tree, [Token.new_borrow_pos("NAME", i, tree.children[0]) for i in indices], "sites"
            )
            tree = _rebuild(tree, [tree.children[0], sites], "entry")
        if arguments and tree.data == "call" and tree.children[0] in _INTERVAL_OPERATORS:
            self._reject_captured_parameter(tree, arguments, call)
        if arguments and (binders := get_binders(tree, self._symbols)):
            arguments = self._avoid_capture(tree, binders, arguments)
        children: list[Any] = []
        for child in tree.children:
            if isinstance(child, Tree):
                child = self._substitute(child, arguments, call)
            elif isinstance(child, Token):
                is_replaced = child.type == "NAME" and child in arguments
                token = self._get_token(arguments[child], tree) if is_replaced else child
                child = token.update()
            children.append(child)
        return _rebuild(tree, children)

    def _reject_captured_parameter(
        self, tree: SyntaxNode, arguments: Mapping[Token, SyntaxNode], call: SyntaxNode
    ) -> None:
        """Rejects f(t) after `let f(u) = integral(u t, t, 0, 1)`: the t of the argument may be either one."""
        operand, *rest = get_arguments(tree)
        if not rest or rest[0].data != "name" or self._symbols.is_callable(tree.children[0]):
            return
        [variable], names = rest[0].children, self._collect_dependencies(operand)
        incoming = self._collect_dependencies(
            *(value for formal, value in arguments.items() if formal in names)
        )
        if variable in names & incoming and variable not in arguments and self._symbols.is_declared(variable):
            cause = f"{call.children[0]} binds {variable} in its {tree.children[0]}, and an argument holds it"
            raise self._source.make_error(call, f"{cause}; give that variable another name")

    def _collect_dependencies(self, *trees: SyntaxNode) -> set[str]:
        """The names in `trees`, and in the abbreviations that they use."""
        names = self._collect_names(*trees)
        return names.union(*(self._names_in_lets.get(name, ()) for name in names))

    def _avoid_capture(
        self, tree: SyntaxNode, binders: list[Token], arguments: Mapping[Token, SyntaxNode]
    ) -> Mapping[Token, SyntaxNode]:
        """`arguments`, and a new name for each of `binders` that occurs in them."""
        incoming = self._collect_names(*arguments.values())
        taken, extended = incoming | self._collect_names(tree), dict(arguments)
        for binder in binders:
            if binder in incoming and binder not in arguments:
                name = str(binder)
                while name in taken or self._symbols.is_declared(name):
                    name += "_"
                taken.add(name)
                extended[binder] = _rebuild(tree, [binder.update(value=name)], "name")
        return extended

    def _get_implicit_indices(self, name: SyntaxNode) -> list[str]:
        """The free indices of the abbreviation `name`, such as i after `let d = X[i]`."""
        entry = self._symbols.find(name.children[0])
        is_abbreviation = entry is not None and entry.kind == "abbreviation"
        return (
            list(map(str, self._inference.free_indices.get(name.children[0], ()))) if is_abbreviation else []
        )

    def _collect_names(self, *trees: SyntaxNode) -> set[str]:
        """The names in `trees`, implicit indices included."""
        names: set[str] = set()
        for node in _walk(*trees):
            names.update(str(child) for child in node.children if isinstance(child, Token))
            names.update(self._get_implicit_indices(node) if node.data == "name" else ())
        return names

    def _get_token(self, argument: SyntaxNode, parent: SyntaxNode) -> Token:
        """The single token of an `argument` that stands for a vector, a family or a site in `parent`."""
        if argument.data != "name" and not (argument.data == "number" and parent.data in _SITE_LISTS):
            cause = f"stands in `{self._source.quote(parent)}`, so it must be a name"
            raise self._source.make_error(argument, f"`{self._source.quote(argument)}` {cause}")
        token: Token = argument.children[0]
        return token


def _rebuild(tree: Any, children: list[Any], rule: str = "") -> SyntaxNode:
    """A node with `children` at the location of `tree`, by default of the same rule."""
    return Tree(rule or tree.data, children, tree.meta)


def _walk(*trees: SyntaxNode) -> Iterator[SyntaxNode]:
    pending = list(trees)
    while pending:
        yield (node := pending.pop())
        pending += [child for child in node.children if isinstance(child, Tree)]
