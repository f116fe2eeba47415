import pytest
import sympy
from sympy import Rational, Symbol, exp, log, sqrt

import derive
from derive import Definition, E, InputError, Model, Signal, claim, diff, equal, latex, named, overlap, total
from derive.claims import Finding, Result, Statement, Step, Trace, Verdict
from derive.expressions import Node
from derive.formulas import covariance, scalar, wigner
from derive.formulas.symbols import Z, i, j, lam, n, q, q1, t

signal = wigner.signal()
X, x, x2 = signal.copies(2)
model = Model(signal, wigner.channel())
F = named("F", E(model.log_z) / n)


class Supremum(Node):
    is_operator = True

    def latex_from(self, body, variable):
        return rf"\sup_{{{variable}}} {body.operand}"


class Unknown(Node):
    pass


class Convex(Statement):
    def display(self):
        return F, "is convex in", lam, ", and", F, ">=", sympy.S.Zero


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (model.E(overlap(x, X)), r"\mathbb{E}\langle \mathbf{x} \cdot \mathbf{X}\rangle"),
        (model.bracket(x[i] * x2[i]), r"\langle x_i^{(1)} x_i^{(2)}\rangle"),
        (x2[i] ** 2, r"(x_i^{(2)})^2"),
        (model.E(x[i]) ** 2, r"\bigl(\mathbb{E}\langle x_i\rangle\bigr)^2"),
        (E(model.bracket(x[i]) ** 2), r"\mathbb{E}\bigl[\langle x_i\rangle^2\bigr]"),
        (model.E(x[i] ** 2), r"\mathbb{E}\langle x_i^2\rangle"),
        (E(X[i], over=Z), r"\mathbb{E}_Z[X_i]"),
        (X[i] * overlap(x, X), r"X_i (\mathbf{x} \cdot \mathbf{X})"),
        (total(i, X[i]) ** 2, r"\Bigl(\sum_{i=1}^n X_i\Bigr)^2"),
        (total(i < j, X[i] - X[j]), r"\sum_{i<j} (X_i - X_j)"),
        (sqrt(lam * t / n) * Z[i, j], r"\sqrt{\frac{\lambda t}{n}}\, Z_{i,j}"),
        (sqrt(lam / (2 * n)), r"\sqrt{\frac{\lambda}{2 n}}"),
        (lam * F / 4 - lam * q**2 / 4, r"\frac{\lambda}{4} (F - q^2)"),
        ((1 - t) * q, "(1 - t) q"),
        (n * (n - 1), "n (n - 1)"),
        (exp(-(q**2) / 2) / sqrt(2 * sympy.pi), r"\frac{1}{\sqrt{2 \pi}} e^{-q^2/2}"),
        (scalar.gaussian_psi, r"\frac{1}{2} \bigl(\lambda - \log(1 + \lambda)\bigr)"),
        (scalar.rademacher_mmse, r"1 - \mathbb{E} \tanh(\sqrt{\lambda}\, Z + \lambda)"),
        (wigner.state_evolution, r"2\, \psi'_{P_0}(\lambda q)"),
        (covariance.mmse, r"\bigl(\mathbb{E}[U^2]\bigr)^2 - \Bigl(\frac{q^*}{\lambda (1 - q^*)}\Bigr)^2"),
        (diff(F, lam, 2), r"\frac{\partial^2 F}{\partial \lambda^2}"),
        (diff(F, lam).subs(lam, 1), r"\frac{\partial F}{\partial \lambda}\Bigr|_{\lambda=1}"),
        (q1(t).diff(t), "q'_1(t)"),
        (q1(t).diff(t).subs(t, 0), "q'_1(0)"),
        (sympy.Integral(q + t, (t, 0, 1)), r"\int_0^1 (q + t)\,\mathrm{d}t"),
        (sympy.Max(0, lam - 1), r"(\lambda - 1)_{+}"),
        (abs(X[i] - q), r"\lvert X_i - q\rvert"),
        (derive.sparse_gaussian(t), r"t\, \mathcal{N}\Bigl(0, \frac{1}{t}\Bigr) + (1 - t)\, \delta_0"),
        (wigner.channel(), r"Y_{i,j} = \sqrt{\frac{\lambda}{n}}\, X_i X_j + Z_{i,j}"),
        (Signal("beta", n).planted[i], r"\beta_i^*"),
        (Supremum(q - t, q) ** 2, r"\bigl(\sup_q (q - t)\bigr)^2"),
        (Unknown(q, t), r"\mathrm{Unknown}(q, t)"),
        (Convex(), r"F\ \text{is convex in}\ \lambda,\ \text{and}\ F \ge 0"),
        (-(lam + q) * X[i], r"-(\lambda + q) X_i"),
        (sympy.Mul(-1, lam + q, evaluate=False) + 1, r"1 - (\lambda + q)"),
        (signal, r"X_i \sim P_0"),
        (0.05, "0.05"),
        (Rational(-1, 3), r"-\frac{1}{3}"),
    ],
)
def test_latex_uses_standard_notation(obj, expected):
    assert latex(obj) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("λ", r"\lambda"),
        ("q_u_star", "q_u^*"),
        ("x_hat", r"\hat{x}"),
        ("mmse", r"\mathrm{mmse}"),
        ("q_max", r"q_{\mathrm{max}}"),
        ("a%b&c", r"\text{a\%b\&c}"),
        ("é", r"\text{\'{e}}"),
        (r"\input{x}", r"\text{\textbackslash{}input\{x\}}"),
    ],
)
def test_symbol_name_is_typeset(name, expected):
    assert latex(Symbol(name)) == expected


def test_sympy_latex_parenthesizes_operator_in_power():
    squares = model.E(x[i]) ** 2, E(model.bracket(x[i]) ** 2), model.E(x[i] ** 2)
    assert len({sympy.latex(square) for square in squares}) == 3
    for base in (model.E(x[i]), total(i, X[i]), overlap(x, X), model.log_z):
        assert sympy.latex(base**2).removesuffix("^{2}")[-1] in ")]"


def test_distinct_objects_get_distinct_symbols():
    assert latex(F.subs(lam, 1) - F.subs(lam, 2)) in (r"F - F^{\mathrm{II}}", r"F^{\mathrm{II}} - F")
    assert (
        latex(equal(model.log_z, model.at({lam: 1}).log_z))
        == r"\log \mathcal{Z} = \log \mathcal{Z}_{\mathrm{II}}"
    )


def test_factoring_step_prints_distinct_sides():
    assert latex(equal(lam * (q + t), lam * q + lam * t)) == r"\lambda (q + t) = \lambda q + \lambda t"


def test_steps_name_the_rule_and_the_variable():
    start, middle, end = model.E(Z[i, j] * x[i]), model.E(x[i] * x2[i]), model.E(x[i] * X[i])
    steps = Step("integrate by parts", "Z[i,j]", middle), Step("Nishimori", "X and a replica of x", end)
    lines = latex(Trace(start, steps)).splitlines()
    assert len(lines) == 4
    assert lines[1].endswith(r"\tag*{\footnotesize integrate by parts: $Z_{i,j}$} \\")
    assert lines[2].endswith(r"Nishimori: $\mathbf{X}$ and a replica of $\mathbf{x}$}")


def test_failed_statement_is_tagged_with_verdict():
    wrong = claim("wrong", equal(q, t), given=[q < 1])
    assert r"\tag*{\footnotesize refuted}" in latex(Result(wrong, Verdict.REFUTED))
    assert r"q = t,\ \text{for}\ 0 < t < 1;\ q < 1" in latex(wrong)
    printed = latex(derive.erratum(wrong, equal(q, q), effect=""))
    assert printed.index("false as printed") < printed.index("corrected")


def test_steps_of_undecided_link_are_omitted():
    finding = Finding(Verdict.UNDECIDED, (q, "=", t), traces=(Trace(q, (Step("magic", "", t),)),))
    assert "magic" not in latex(Result(claim("c", equal(q, t)), Verdict.UNDECIDED, (finding,)))


def test_derivation_starts_with_model_and_abbreviations():
    text = (
        "signal x\nparam s\nnoise Z\nobserve Y = sqrt(s) X + Z\nlet F = E[logZ]\ncheck slope: diff(F, s) >= 0"
    )
    printed = latex(derive.parse(text))
    assert printed.index("H(x) = ") < printed.index(r"F = \mathbb{E} \log") < printed.index("% slope")


def test_notation_maps_names_to_symbols_and_macros(tmp_path):
    file = tmp_path / "notation.toml"
    lines = [r"lambda = '\snr'", r"x = '\sigma'", r"X = '\sigma^*'", "'x1.x2' = 'R_{12}'", "[macros]"]
    lines += [r"E = '\E'", r"bracket = '\gibbs{#1}'", r"q1 = '\rate{#1}'"]
    file.write_text("\r\n".join(lines), encoding="utf-8-sig")
    expr = lam * model.E(x[i] * X[i] ** 2)
    assert latex(expr, notation=file) == r"\snr\, \E\gibbs{\sigma_i (\sigma_i^*)^2}"
    assert latex(overlap(x, x2) ** 2 * q1(t), notation=file) == r"\rate{t}\, R_{12}^2"
    assert latex(Definition("f", [q], q, r"\mathcal{F}")(t), notation={"f": "g"}) == "g(t)"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('beta = "\\beta"', "single quotes"),
        ('lambda = "\\lambda"', "line 1"),
        ("q = 3", "in quotes"),
        ("q = '\\hat{q'", "for q, .* middle of a group"),
        ("x1.x2 = 'R'", "goes in quotes"),
        ("q1 = '\\f{#2}'", "uses #2"),
    ],
)
def test_invalid_notation_raises_input_error(tmp_path, content, message):
    (tmp_path / "n.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        latex(q1(t), notation=tmp_path / "n.toml")


def test_invalid_argument_raises_input_error():
    deep = q
    for _ in range(400):
        deep = log(deep, evaluate=False)
    for obj, options in [("q", {}), (None, {}), (deep, {}), (q, {"width": 3}), (q, {"notation": "no.toml"})]:
        with pytest.raises(InputError):
            latex(obj, **options)


def test_notebook_markdown_escapes_user_text():
    result = Result(claim("a_b <i>$", equal(F, q), note="*not* bold"), Verdict.UNDECIDED, reason="too hard")
    markdown = result._repr_markdown_()
    assert markdown.startswith("**undecided**: a&#95;b &#60;i&#62;")
    assert "$$\nF = q\n$$" in markdown
    assert "&#42;not&#42;" in markdown
    assert "too hard" in markdown


def test_single_row_derivation_in_notebook_has_no_alignment_mark():
    finding = Finding(Verdict.PROVED, (q, "=", t), traces=(Trace(q, (Step("algebra", "", t),)),))
    markdown = Result(claim("c", equal(q, t)), Verdict.PROVED, (finding,))._repr_markdown_()
    assert "q = t \\qquad {\\scriptstyle \\text{algebra}}" in markdown


@pytest.mark.parametrize(
    "wrap",
    [lambda a: 1 / (1 + a), lambda a: q * model.bracket(a), lambda a: sqrt(1 + a), lambda a: 2 ** (a + t)],
)
def test_maximum_parser_nesting_depth_is_printed(wrap):
    expr = X[i]
    for _ in range(50):
        with sympy.evaluate(False):
            expr = wrap(expr)
    assert "X_i" in latex(expr)


def test_result_is_followed_by_undefined_abbreviations():
    result = Result(claim("c", equal(F, q)), Verdict.UNDECIDED)
    definition = r"F = \frac{1}{n}\, \mathbb{E} \log \mathcal{Z}"
    assert latex(result).count(definition) == latex([F.definition, result]).count(definition) == 1
    assert r"H(\mathbf{x})" in latex(result)


def test_steps_hold_no_internal_wording():
    printed = latex(Trace(total(i < j, X[i] * X[j]), (Step("ordered sums", "", q * E(1)),)))
    assert r"= q \tag*{\footnotesize symmetry in the summed indices}" in printed
