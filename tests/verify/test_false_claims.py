"""A proof may leave out small sizes only where the claim is undefined at them, and not where it is false."""

import pytest

import derive


def judge_source(source):
    return derive.check(derive.parse(f"signal x[n]\ncheck {source}").claims[0])


@pytest.mark.parametrize("source", ["1/(n - 7) >= 0", "E[X[1]^2]/(n - 3) >= 0", "abs(n - 4)/(n - 4) = 1"])
def test_claim_that_is_false_below_its_pole_is_refuted(source):
    result = judge_source(source)
    assert result.verdict == "refuted"
    assert int(result.broken.witness.sizes["n"]) < 7


def test_claim_that_is_undefined_at_small_sizes_lists_them():
    result = judge_source("6 E[sum(i<j<k, X[i] X[j] X[k])]/(n (n - 1) (n - 2)) = E[X[1]]^3")
    assert result.verdict == "proved"
    assert "n >= 3" in result.findings[0].hypotheses
