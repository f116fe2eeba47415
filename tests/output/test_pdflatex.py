import random
import re

import pytest
import sympy
from sympy import Abs, Integral, Piecewise, Symbol, exp, log, sqrt

import derive
from derive import E, chain, claim, equal, latex, overlap, total
from derive.claims import Step, Trace
from derive.formulas import catalogue, wigner, wishart
from derive.formulas.symbols import Z_prime, alpha, i, j, lam, n, q, q1, t
from derive.output.typesetting.line_breaking import render_line
from derive.output.typesetting.notation import Notation
from derive.output.typesetting.printer import FormulaPrinter

X, x, x2 = wigner.signal().copies(2)
model, H = wigner.interpolation(), wishart.interpolating_hamiltonian
R = overlap(x, x2)
# The cavity field of Section 3.3.3.
y = sqrt(lam / 2) / n * total(i, Z_prime[i] * x[i] ** 2) + model.hamiltonian
y += lam / (2 * n**2) * total(i, x[i] ** 2 * X[i] ** 2 - x[i] ** 4 / 2)
LONG_FORMULAS = [
    E(log(model.bracket(exp(y)))) - E(log(model.bracket(exp(H)))),
    model.bracket(x[i] * exp(y)) / model.bracket(exp(y)),
    1 / (1 + 1 / (1 + H / (1 + y))),
    sqrt(E(H**2) + 1) * E(Abs(y - E(y))),
    Integral(Integral(model.E((R - model.E(R)) ** 2) + sympy.Max(H, y), (t, 0, 1)), (q, 1, alpha)),
    Piecewise((H, (lam > 1) & (q < 2)), (y, lam > 5), (0, True)),
    2**H,
    sympy.expand((1 + lam + q) ** 7) / sympy.expand((1 + alpha + q) ** 6),
    sympy.Mul(*(model.E(R**k) for k in range(1, 12))),
    sympy.Integer(7) ** 300,
    sympy.Add(*(lam**k * model.E(R**k) / k for k in range(1, 60))),
]
SPECIAL_CHARACTERS = 'a_b 100% R&D #1 <x> ~^ \\end{document} {$} é ß λ 中 --only "q"'


def generate_expression(generator, depth):
    if not depth:
        return generator.choice(
            [lam, q, 1 - t, sqrt(lam / n), x[i], x2[j] ** 2, X[i], R, q1(t).diff(t), model.log_z]
        )
    a, b, c = (generate_expression(generator, depth - generator.choice([1, 1, depth])) for _ in range(3))
    builders = [
        lambda: a + b - c / 2, lambda: a * b * c, lambda: (a + 1) / (b + 2), lambda: model.E(a * b),
        lambda: total(i < j, a + b), lambda: exp(a + b), lambda: log(model.bracket(a + b)),
        lambda: sqrt(a + b), lambda: (a + b) ** 2,
        lambda: Integral(a * b, (t, 0, 1)), lambda: E(Abs(a - c, evaluate=False)),
    ]  # fmt: skip
    return generator.choice(builders)()


@pytest.mark.parametrize("points", [10, 11, 12])
def test_every_formula_compiles(pdflatex, points):
    objects = [
        *catalogue().values(),
        model,
        wishart.interpolation(),
        derive.two_point(t),
        derive.uniform(0, 1),
    ]
    pdflatex("\n".join(rf"\[ {latex(obj)} \]" for obj in objects), points=points)


def test_every_formula_compiles_through_sympys_printer(pdflatex):
    pdflatex("".join(rf"\sbox0{{${sympy.latex(f**2)}$}}" for f in [*catalogue().values(), x2[i], Z_prime[i]]))


@pytest.mark.parametrize("width", [20, 32])
def test_long_formulas_fit_the_width(pdflatex, width):
    generator = random.Random(width)
    formulas = [*LONG_FORMULAS, *(generate_expression(generator, 4) for _ in range(60))]
    chains = [
        chain(a, "=", b, "<=", c)
        for a, b, c in zip(formulas[::3], formulas[1::3], formulas[2::3], strict=False)
    ]
    pdflatex(latex([*formulas, *chains], width=width), rf"\setlength{{\textwidth}}{{{width}em}}")


def test_estimated_width_is_tight_upper_bound(pdflatex):
    lines = [
        render_line(FormulaPrinter(Notation()).format_formula(formula)) for formula in catalogue().values()
    ]
    log_text = pdflatex(
        "".join(rf"\sbox0{{$\displaystyle {line.tex}$}}\typeout{{W=\the\wd0}}" for line in lines)
    )
    for line, points in zip(lines, re.findall(r"^W=([\d.]+)", log_text, re.MULTILINE), strict=True):
        assert float(points) / 10 <= line.width <= 1.15 * float(points) / 10 + 0.7, line.tex


def test_steps_of_examples_compile(pdflatex, examples):
    source = "\n".join(latex(results) for _, results in examples)
    assert "Nishimori" in source
    pdflatex(source)


def test_user_text_is_escaped(pdflatex):
    names = [Symbol(word) for word in SPECIAL_CHARACTERS.split()] + sympy.symbols(
        ["x__y", "x_", "_x", "x_1_2_3_4", "x'^2"]
    )
    trace = Trace(
        q, (Step(SPECIAL_CHARACTERS * 3, SPECIAL_CHARACTERS, sympy.Add(*(name**2 for name in names))),)
    )
    source = latex([claim(SPECIAL_CHARACTERS + "\n\\undefined", equal(q, sympy.Mul(*names))), trace])
    assert r"100\%" in source
    pdflatex(source)


def test_line_breaking_keeps_user_macros_intact(pdflatex):
    notation = {"bracket": r"\gibbs{#1}", "lambda": r"\snr"}
    macros = r"\newcommand{\gibbs}[1]{\langle #1\rangle}\newcommand{\snr}{\mathrm{snr}}"
    wide = [model.E(sympy.Add(*(x[k] * X[k] for k in range(1, count)))) for count in range(3, 12)]
    source = latex([*wide, LONG_FORMULAS[-1]], notation=notation, width=16)
    assert source.count(r"\gibbs") == source.count(r"\gibbs{") > 60
    pdflatex(source, macros)


def test_steps_fit_two_column_width(pdflatex, examples):
    pdflatex(latex(examples[0][1], width=22), r"\setlength{\textwidth}{22em}")
