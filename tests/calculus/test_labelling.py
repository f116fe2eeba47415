from itertools import permutations

from hypothesis import example, given, settings
from hypothesis import strategies as st

from derive.calculus.ir.labelling import find_automorphisms, label_monomial
from derive.calculus.ir.monomials import rename_vertices
from derive.calculus.ir.overlaps import pack_overlaps
from derive.calculus.ir.vertices import ENTRY, FreeVertex, Head, Kind

KIND, SITE, ARC, EDGE, TRIPLE, WHEEL, MARK = Kind(), Kind(), Head(), Head(), Head(), Head(), Head()
EDGE.symmetries = ((0, 1), (1, 0))
WHEEL.symmetries = ((0, 1, 2), (1, 2, 0), (2, 0, 1))
PINNED = FreeVertex(KIND)
DRAWS, SITES = range(4), range(4, 7)
KINDS = [KIND] * len(DRAWS) + [SITE] * len(SITES)


def generate_graphs(size):
    vertex = st.integers(0, size - 1)
    factor = st.tuples(st.sampled_from([ARC, EDGE]), st.tuples(vertex, vertex), st.integers(1, 2))
    return st.lists(factor, max_size=7)


def find_minimal_numbering(size, factors):
    def sort_factors(order):
        renamed = rename_vertices(factors, dict(enumerate(order)))
        return sorted((head, tuple(sorted(vs)) if head == EDGE else vs, power) for head, vs, power in renamed)

    return min(map(sort_factors, permutations(range(size))))


@settings(max_examples=300)
@given(generate_graphs(5), st.permutations(range(5)))
def test_canonical_form_is_invariant_under_renumbering(factors, order):
    form = label_monomial([KIND] * 5, factors)
    assert form == label_monomial([KIND] * 5, rename_vertices(reversed(factors), dict(enumerate(order))))
    assert find_minimal_numbering(5, form.factors) == find_minimal_numbering(5, factors)


def make_cycles(*lengths):
    starts = [sum(lengths[:k]) for k in range(len(lengths))]
    return [
        (EDGE, (s + v, s + (v + 1) % n), 1) for s, n in zip(starts, lengths, strict=True) for v in range(n)
    ]


@given(st.permutations(range(12)))
def test_regular_graphs_with_equal_refinements_get_distinct_forms(order):
    shapes = [
        make_cycles(12),
        make_cycles(6, 6),
        make_cycles(3, 3, 6),
        make_cycles(3, 4, 5),
        make_cycles(3, 3, 3, 3),
    ]
    forms = [label_monomial([KIND] * 12, rename_vertices(shape, dict(enumerate(order)))) for shape in shapes]
    assert forms == [label_monomial([KIND] * 12, shape) for shape in shapes]
    assert len(set(forms)) == len(shapes)


@st.composite
def generate_terms(draw):
    """Overlaps of any width, beside factors that join two or three draws or that hold a site."""
    vertex, site = st.sampled_from([*DRAWS, *DRAWS, PINNED]), st.sampled_from(SITES)
    entries = draw(st.dictionaries(st.tuples(vertex, site), st.integers(1, 2), max_size=8))
    other = st.one_of(
        st.tuples(st.sampled_from([ARC, EDGE]), st.tuples(vertex, vertex)),
        st.tuples(st.sampled_from([TRIPLE, WHEEL]), st.tuples(vertex, vertex, vertex)),
        st.tuples(st.just(MARK), st.tuples(site)),
    )
    others = draw(st.lists(other, max_size=4))
    return [(ENTRY, *entry) for entry in entries.items()] + [(*factor, 1) for factor in others]


def list_renumberings():
    return [dict(enumerate([*a, *b])) for a in permutations(DRAWS) for b in permutations(SITES)]


def sort_factors(factors):
    return sorted(
        (head, min((tuple(vs[k] for k in swap) for swap in head.symmetries), default=vs), power)
        for head, vs, power in factors
    )


@settings(max_examples=60)
@given(generate_terms())
@example([(MARK, (4,), 1), (MARK, (4,), 1), (MARK, (5,), 1), (MARK, (6,), 1)])
def test_canonical_form_with_overlaps_is_a_unique_renumbering(factors):
    numberings = [sort_factors(rename_vertices(factors, new)) for new in list_renumberings()]
    [form] = {label_monomial(KINDS, numbering) for numbering in [factors, *numberings]}
    inverse = dict(zip(sorted(range(7), key=form.kinds.__getitem__), range(7), strict=True))
    assert sort_factors(rename_vertices(form.factors, inverse)) in numberings


@settings(max_examples=60)
@given(generate_terms())
def test_automorphisms_generate_the_stabilizer(factors):
    automorphisms = (
        new
        for new in list_renumberings()
        if sort_factors(rename_vertices(factors, new)) == sort_factors(factors)
    )
    generators, group = find_automorphisms(pack_overlaps(KINDS, factors)), [tuple(DRAWS)]
    for element in group:
        group += {tuple(image[v] for v in element) for image in generators} - set(group)
    assert set(group) == {tuple(new[v] for v in DRAWS) for new in automorphisms}
