"""Random models and expressions go through both engines, and through brute force."""

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from random_claims import (
    ClaimGenerator,
    WiderClaimGenerator,
    build_derived_claim,
    build_false_claim,
    compute_brute_force_error,
)

from derive import check, parse, text
from derive.errors import Unsupported

seeds = st.integers(0, 10**6)


def build_unless_unsupported(build_claim, seed):
    """Some normal forms have no notation, such as log Z apart from a noise in its constant term."""
    try:
        return build_claim(seed)
    except Unsupported:
        reject()


@pytest.mark.parametrize("seed", range(40))
def test_normal_form_has_value_of_original_expression(seed):
    generator = ClaimGenerator(seed)
    result = check(parse(generator.build_file(f"show {generator.draw_expression()}")).claims[0])
    assert result.verdict == "proved", result.reason
    if result.digits < 20:  # digits are relative, and an average that vanishes by symmetry has no scale
        assert result.derived == 0
        assert abs(float(result.findings[0].measurements[0].left)) < 1e-30


@settings(max_examples=15)
@given(seeds)
def test_printed_normal_form_parses_and_is_proved(seed):
    generator, left, right = build_unless_unsupported(build_derived_claim, seed)
    assert check(parse(generator.build_file(f"check {left} = {right}")).claims[0]).verdict == "proved"


@settings(max_examples=15)
@given(seeds)
def test_slightly_false_claim_is_refuted(seed):
    source = build_unless_unsupported(build_false_claim, seed)
    result = check(parse(source).claims[0])
    assert result.verdict == "refuted", f"{result.reason}: {text(result.findings[0].residual)}"


@pytest.mark.parametrize("seed", range(12))
def test_brute_force_agrees_with_the_normal_form(seed):
    assert compute_brute_force_error(seed) < 1e-4


@pytest.mark.parametrize("seed", [1, 2, 15, 18, 24, 36, 37, 38, 39, 41, 46, 47])
def test_brute_force_agrees_with_both_engines_on_wider_model(seed):
    assert compute_brute_force_error(seed, WiderClaimGenerator) < 1e-4


@pytest.mark.parametrize("seed", [3, 4, 5, 6, 8, 13])
def test_slightly_false_claim_on_wider_model_is_refuted(seed):
    assert check(parse(build_false_claim(seed, WiderClaimGenerator)).claims[0]).verdict == "refuted"
