"""Each form of a derivation file prints as LaTeX, and as text that parses to the same statement."""

import pytest

import derive

DECLARATIONS = "signal x[n]\nparam s\nparam t in (0, 1)\nnoise Z\nobserve Y[i] = sqrt(s) X[i] + Z[i]\n"
FORMS = {
    "Var(logZ) <= n": r"\operatorname{Var}(\log \mathcal{Z}) \le n",
    "Var(X[1])^2 <= s Cov(X[1], Z[1])": r"\operatorname{Var}(X_1)^2 \le s\, \operatorname{Cov}(X_1, Z_1)",
    "E[Var(logZ given X)] >= 0": r"\operatorname{Var}(\log \mathcal{Z} \mid \mathbf{X})",
    "E[E[logZ given X]^2] >= 0": r"\bigl(\mathbb{E}[\log \mathcal{Z} \mid \mathbf{X}]\bigr)^2",
    "at(E[logZ], s = 0) = 0": r"\mathbb{E} \log \mathcal{Z}|_{s=0} = 0",
    "at(diff(E[logZ], s), s = t) >= 0": r"\Bigr|_{s=t} \ge 0",
    "integral(s t^2, t, 0, 1) = s/3": r"\int_0^1 s t^2\,\mathrm{d}t",
    "sup(s t - t^2, t) >= inf(s t, t)": r"\sup_{0 \le t \le 1} t (s - t) \ge \inf_{0 \le t \le 1} s t",
    "E<x.X> = s + O(1/n)": r"= s + O\Bigl(\frac{1}{n}\Bigr)",
    "E<x.X>/n = o(1)": "= o(1)",
}


def parse_statement(source):
    (claim,) = derive.parse(f"{DECLARATIONS}check a: {source}\n").claims
    (statement,) = claim.statements
    return statement


@pytest.mark.parametrize(("source", "expected"), FORMS.items())
def test_form_has_standard_latex(source, expected):
    assert expected in derive.latex(parse_statement(source))


@pytest.mark.parametrize("source", FORMS)
def test_text_parses_to_the_same_statement(source):
    statement = parse_statement(source)
    printed = " ".join(part if isinstance(part, str) else derive.text(part) for part in statement.display())
    assert parse_statement(printed) == statement


def test_prior_constraints_follow_the_statement():
    source = "signal x ~ any(bound = 2, mean = 0, variance = 1, symmetric)\ncheck a: E[X^4] <= 4\n"
    printed = derive.latex(derive.parse(source), width=80)
    for condition in (
        r"\text{symmetric}",
        r"\mathbb{E}[X] = 0",
        r"\mathbb{E}[X^2] = 1",
        r"\lvert X\rvert \le 2",
    ):
        assert condition in printed


def test_unspecified_mean_has_no_symbol():
    printed = derive.latex(derive.parse("signal x ~ any(variance = 1)\ncheck a: E[X^2] >= 1\n"))
    assert r"\text{for}\ \operatorname{Var}(X) = 1" in printed
    assert "mean" not in printed
