"""Canonical numbering of bound vertices: colour refinement, made exact by individualisation.

Hashes only order the search. The result is always a renumbering of the input, so a hash collision can
lose a proof but cannot produce a false one.
"""

from collections.abc import Iterable, Sequence

from derive.calculus.ir.caches import bounded_cache
from derive.calculus.ir.overlaps import LinkEnd, PackedMonomial, pack_overlaps
from derive.calculus.ir.vertices import Kind, Monomial, RawFactor

Colours = dict[int, int]
Renumbering = dict[int, int]
SearchPath = tuple[int, ...]


def label_monomial(kinds: Sequence[Kind], factors: Sequence[RawFactor]) -> Monomial:
    """Return a monomial that is the same for all numberings of the bound vertices and orders of `factors`."""
    return label_packed(pack_overlaps(kinds, factors)).unpack()


def label_packed(term: PackedMonomial) -> PackedMonomial:
    """Return the canonical form of `term`, still packed."""
    return min(_LabellingSearch(term, finds_symmetries=False).leaves)


def find_automorphisms(term: PackedMonomial) -> list[Renumbering]:
    """Return generators of the group of renumberings that preserve `term`."""
    return _LabellingSearch(term, finds_symmetries=True).automorphisms


class _Graph:
    """Coloured vertices, and the links among the `tied` ones, whose initial colours are not unique."""

    def __init__(self, colours: Colours, tied: set[int], is_faithful: bool) -> None:
        self.colours, self.tied = colours, tied
        self.is_faithful = is_faithful  # whether the links determine the factors
        self.arcs: dict[tuple[int, int], int] = {}  # all the links between two vertices, as one
        self.links: dict[tuple[LinkEnd, ...], int] = {}  # those between more; an end is (vertex, role)

    def add_links(self, links: Iterable[tuple[int, Sequence[LinkEnd]]]) -> _Graph:
        """Return a copy with the additional `links`, each a label and its ends."""
        graph = _Graph(colours := self.colours.copy(), tied := self.tied, self.is_faithful)
        graph.arcs, graph.links = (arcs := self.arcs.copy()), self.links.copy()
        for label, ends in links if tied else ():
            if len(ends) != 2 or ends[0][0] not in tied or ends[1][0] not in tied:
                label += sum([hash((self.colours.get(v, v), k)) ** 2 for v, k in ends if v not in tied])
                ends = [end for end in ends if end[0] in tied]
            if len(ends) == 2:
                (a, first), (b, second) = ends
                arcs[a, b] = arcs.get((a, b), 0) + hash((label, first, second)) ** 2
                arcs[b, a] = arcs.get((b, a), 0) + hash((label, second, first)) ** 2
            elif len(ends) == 1:
                colours[ends[0][0]] += hash((label, ends[0][1])) ** 2
            elif key := tuple(sorted(ends)):
                graph.links[key] = graph.links.get(key, 0) + hash((label,)) ** 2
        return graph

    def refine(self, colours: Colours) -> Colours:
        """Refine `colours` until vertices of one colour have equally coloured neighbourhoods."""
        colour_count = len(set(colours.values()))
        while colour_count < len(colours):
            new = colours.copy()
            for (a, b), label in self.arcs.items():
                new[a] += hash((label, colours[b])) ** 2
            for ends, label in self.links.items():
                signature = label + sum([hash((colours[v], role)) ** 2 for v, role in ends])
                for v, role in ends:
                    new[v] += hash((signature, role)) ** 2
            if (new_count := len(set(new.values()))) <= colour_count:
                break
            colours, colour_count = new, new_count
        return colours

    def list_edges(self, among: set[int]) -> list[tuple[int, int]]:
        """Return the edges within `among`; a link with more than two ends becomes a star."""
        edges = [(a, b) for a, b in self.arcs if a <= b and a in among and b in among]
        for ends in self.links:
            vertices = [v for v, _ in ends if v in among]
            edges += [(vertices[0], v) for v in vertices[1:]]
        return edges


def _is_forest(edges: list[tuple[int, int]]) -> bool:
    parents: dict[int, int] = {}
    for a, b in edges:
        while a in parents:
            a = parents[a]
        while b in parents:
            b = parents[b]
        if a == b:
            return False
        parents[a] = b
    return True


@bounded_cache()
def _build_factor_graph(kinds: tuple[tuple[int, Kind], ...], factors: tuple[RawFactor, ...]) -> _Graph:
    """Build the graph without overlaps. It is mostly Gibbs weights, so many terms share it."""
    colours: Colours = dict(kinds)
    links = []
    for head, vertices, power in factors:
        ends = [(v, 0 if head.symmetries else position) for position, v in enumerate(vertices)]
        links.append((hash((head, power)), ends))
        for v, role in ends:
            if v >= 0:
                colours[v] += hash((head, power, role)) ** 2
    is_faithful = not any(head.symmetries and len(vertices) > 2 for head, vertices, _ in factors)
    return _Graph(colours, _find_tied_vertices(colours), is_faithful).add_links(links)


def _find_tied_vertices(colours: Colours) -> set[int]:
    """Return the vertices whose colour is not unique."""
    count = list(colours.values()).count
    return {v for v, colour in colours.items() if count(colour) > 1}


class _LabellingSearch:
    """Enumerates the numberings that refinement allows, pruned by the automorphisms found so far.

    A path lists the vertices that were individualized to reach a numbering.
    """

    def __init__(self, term: PackedMonomial, finds_symmetries: bool) -> None:
        self.term, self.graph = term, _build_factor_graph(term.kinds, term.factors).add_links(term.overlaps)
        self.skips_forests = self.graph.is_faithful and not finds_symmetries
        self.leaves: dict[PackedMonomial, tuple[list[int], SearchPath]] = {}
        self.automorphisms: list[Renumbering] = []
        self._explore(self.graph.colours, (), is_forest=False)

    def _explore(self, colours: Colours, path: SearchPath, is_forest: bool) -> int:
        """Search the subtree at `path`; return the depth to which the search backtracks."""
        colours = self.graph.refine(colours)
        if len(set(colours.values())) == len(colours):
            return self._visit_leaf(colours, path)
        tied = _find_tied_vertices(colours)
        if self.skips_forests:
            # In a forest, a symmetry relates any two vertices that refinement leaves alike.
            if not (edges := self.graph.list_edges(tied)):
                return self._visit_leaf(colours, path)
            is_forest = is_forest or _is_forest(edges)
        colour, depth = min([colours[v] for v in tied]), len(path)
        cell = [v for v in tied if colours[v] == colour]
        covered: set[int] = set()
        for vertex in cell:
            if vertex not in covered:
                resume_depth = self._explore(
                    {**colours, vertex: hash((colour, depth))}, (*path, vertex), is_forest
                )
                if resume_depth < depth or is_forest:
                    return min(resume_depth, depth)
                covered = self._find_orbit(covered | {vertex}, path)
        return depth

    def _visit_leaf(self, colours: Colours, path: SearchPath) -> int:
        order = [v for _, _, v in sorted([(kind, colours[v], v) for v, kind in self.term.kinds])]
        earlier, earlier_path = self.leaves.setdefault(self.term.renumber(order), (order, path))
        if earlier is not order:
            self.automorphisms.append(image := dict(zip(order, earlier, strict=True)))
            branch_depth = next(k for k, v in enumerate(path) if v != earlier_path[k])
            if tuple(image[v] for v in path[: branch_depth + 1]) == earlier_path[: branch_depth + 1]:
                return branch_depth  # the rest of this subtree is isomorphic to an explored one
        return len(path)

    def _find_orbit(self, vertices: set[int], fixed: SearchPath) -> set[int]:
        usable = [image for image in self.automorphisms if all(image[v] == v for v in fixed)]
        while new := {image[v] for image in usable for v in vertices} - vertices:
            vertices |= new
        return vertices
