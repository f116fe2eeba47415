"""Claims as lemmas of other claims."""

import pickle

import pytest
import sympy

from derive import InputError, O, claim, definition, equal, erratum, size

TRUE, FALSE = equal(1, 1), equal(1, 2)


def build_lemma_chain(length, first_statement=TRUE):
    """Each claim uses the two before it, so the number of paths is exponential in `length`."""
    claims = [claim("0", first_statement)]
    for number in range(1, length):
        claims.append(claim(str(number), TRUE, by=claims[-2:]))
    return claims


def test_long_chain_hashes_compares_and_pickles_without_recursion():
    claims = build_lemma_chain(1500)
    restored = pickle.loads(pickle.dumps(claims[-1]))
    assert restored == claims[-1] and hash(restored) == hash(claims[-1])
    assert [lemma.id for lemma in restored.list_dependencies()] == [lemma.id for lemma in claims[:-1]]


def test_claims_differ_if_an_indirect_lemma_differs():
    assert build_lemma_chain(50)[-1] != build_lemma_chain(50, FALSE)[-1]


def test_pickled_list_shares_its_lemmas():
    first, second = pickle.loads(pickle.dumps(build_lemma_chain(2)))
    assert second.lemmas[0] is first


def test_erratum_as_lemma_stands_for_its_correction():
    entry = claim("b", TRUE, by=[erratum(claim("a", FALSE), TRUE, effect="none"), "jensen"])
    assert entry.by == ("a", "jensen") and entry.lemmas[0].statements == (TRUE,)


def test_correction_inherits_lemmas():
    lemma = claim("a", TRUE)
    assert erratum(claim("b", FALSE, by=lemma), TRUE, effect="none").corrected.lemmas == (lemma,)


@pytest.mark.parametrize("entry", ["a", definition("a", 1), 3])
def test_invalid_justification_is_rejected(entry):
    with pytest.raises(InputError):
        claim("b", TRUE, by=[entry])


def test_sympy_order_term_is_rejected():
    n = size("n")
    assert claim("a", equal(1 / n, O(1 / n))).statements[0].variables == (n,)
    with pytest.raises(InputError, match=r"derive\.O"):
        claim("a", equal(1 / n, sympy.O(1 / n)))
