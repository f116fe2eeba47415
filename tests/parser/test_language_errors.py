"""Each error names its cause and its location. `@` marks the expected location."""

import pickle

import pytest

from derive.errors import InputError
from derive.parser import LocatedError, complexity, parse, parse_file

HEADER = """signal x[n], v[m]
spins s
param a, lambda, e
function r(a)
noise Z, W
observe Y[i,j] = X[i] X[j] + Z[i,j] for i < j
let F = E[logZ]
"""


@pytest.mark.parametrize(
    ("marked", "cause"),
    [
        ("show @E<x.X>^2", "`E[<x.X>^2]` or `(E<x.X>)^2`"),
        ("show @E<x[1]> <x[2]>", "`E[<x[1]> <x[2]>]` or `(E<x[1]>) <x[2]>`"),
        ("show a/@2n", "`/(2 n)`"),
        ("show a/@2λ", "two ways"),
        ("show a/@n(n - 1)", "two ways"),
        ("show @a^2n", "`a^(2 n)` or `a^2 n`"),
        ("show @sqrt a n", "`sqrt(a n)` or `(sqrt a) n`"),
        ("show @tanh 2 a", "two ways"),
        ("show @E tanh(X[1]) X[1]", "two ways"),
        ("show @√2n", "two ways"),
        ("param t @> 0", "open range"),
        ("show 1\n  check one@: a = a", "no indent"),
        ("check a = 1 check one@: a = a", "no indent"),
        ("show @√a/n", "two ways"),
        ("show @log a^2", "two ways"),
        ("show @E X[1]^2", "two ways"),
        ("show @2e-3", "two ways"),
        ("show 1 @000", "operator is missing"),
        ("show @F(a)", "no declared function"),
        ("show @a(n)", "no declared function"),
        ("show @a[1]", "takes no index"),
        ("show a.@5", "cannot stand here"),
        ("show λ² + 𝔼⟨x.X⟩ + @lamda", "did you mean `lambda`?"),
        ("show\ta +\n\t@logz", "did you mean `logZ`?"),
        ("show @na", "did you mean `n a`?"),
        ("@chek a = a", "did you mean `check`?"),
        ("show E[@S]", "no planted value"),
        ("show <@x0[1]>", "the replicas are x1, x2"),
        ("show <s@¹>", "replicas are written"),
        ("show a@ⁿ", "no meaning"),
        ("check E[@x[1]] = 0", "outside every bracket"),
        ("let R = x1.x2\ncheck 0 @R = 0", "outside every bracket"),
        ("show <x[@i]>", "no sum binds the index i"),
        ("let d = X[i]\nshow sum(j, @d)", "index i of `d`"),
        ("show sum(i, X[i] V[@i])", "runs to n, but here it has to run to m"),
        ("show sum(i, W[i] X[i]) + sum(j, W[j] V[@j])", "runs to n"),
        ("show sum(@i, 1)", "m or n"),
        ("show sum(i<@i, 1)", "twice"),
        ("show sum(@a, 1)", "an index is needed"),
        ("show sum(@i<j>k, X[i] X[j])", "one direction"),
        ("show @Z[1]", "takes 2 indices, as on line 6"),
        ("show <@x>", "takes one index"),
        ("show <@x.v>", "differ in size"),
        ("show X[@0]", "from 1"),
        ("show @Y[2,1]", "increasing indices"),
        ("show diff(F, @n)", "continuous parameter"),
        ("show diff(F, a, @1/2)", "whole number"),
        ("show F@'", "prime"),
        ("show @r(a, a)", "takes 1 argument"),
        ("show 1/@(a - a)", "division by zero"),
        ("let c = 0\nshow a/@c", "division by zero"),
        ("show @0^-1", "division by zero"),
        ("show 0 @sqrt(-a)", "not a finite real"),
        ("show @log(0)", "not a finite real"),
        ("show @(-8)^(1/3)", "not a finite real"),
        ("show @atanh(2)", "not a finite real"),
        ("show @tan(pi/2)", "not a finite real"),
        ("show a @> 0", "closes nothing"),
        ("check a < n > a@", "encloses a Gibbs bracket"),
        ("check 0 < a @>= n", "still open"),
        ("check E@<x.X = 0", "not closed"),
        ("check a@", "the form is `check"),
        ("check one: a = a\n@check one: a = a", "already that of line 8"),
        ("param @x2", "replica 2 of the signal"),
        ("let @X = 1", "planted value"),
        ("let @F = 1", "line 7"),
        ("let G = @G + 1", "only after its definition"),
        ("hamiltonian @F", "whole Hamiltonian"),
        ("hamiltonian @x1.x2", "one replica"),
        ("observe T[i] = @x[i] + W[i]", "no replica"),
        ("observe T[i] = @X[i]", "exactly one noise"),
        ("observe T[i] = @X[i] + W[i]^2", "linear"),
        ("observe T[i] = @X[i] W[i]", "amplitude"),
        ("observe T[i,j] = @X[i] X[j] + W[i]", "noise of its own"),
        ("observe T[i] = X[i] + W[i] for i < @j", "not an index of T"),
        ("signal u ~ @bernoulli(a)", "narrow the range"),
        ("signal u ~ delta(@F)", "no constant"),
        ("signal @u, g ~ gaussian", "line of its own"),
        ("assume @a ~ gaussian", "no signal"),
        ("param @t in (1, 0)", "empty"),
        ("param t in @[0, 1]", "open range"),
        ("let G = 1@", "nothing to `check` or `show`"),
        ("show 9^@9^9", "limit"),
        ("show @(9^999)^999", "limit"),
        ("show @12^0.999999999", "limit"),
        ("show exp(@exp(exp(exp(9))))", "limit"),
        ("show @1e999999999", "limit"),
        ("show diff(diff(F, a, 15), a, @15)", "limit"),
        ("let A = (a + 1)^99\nshow @A^99", "limit"),
    ],
)
def test_invalid_input_raises_located_error(marked, cause):
    before = (HEADER + marked).partition("@")[0].split("\n")
    with pytest.raises(LocatedError) as caught:
        parse(HEADER + marked.replace("@", ""))
    assert cause in caught.value.cause
    assert (caught.value.line, caught.value.column) == (len(before), len(before[-1]) + 1)


def test_the_message_has_the_line_and_a_caret_and_survives_pickling():
    with pytest.raises(LocatedError) as caught:
        parse("\ufeffparam λ\r\nshow λ + mu\r\n", "f.derive")
    expected = "f.derive:2:10: `mu` is not declared\n    show λ + mu\n             ^"
    assert str(pickle.loads(pickle.dumps(caught.value))) == expected


def build_let_chain(body, count):
    return "param a0\n" + "".join(f"let a{k + 1} = {body.format(f'a{k}')}\n" for k in range(count)) + "show 1"


@pytest.mark.parametrize(
    "text",
    [
        "show " + "(" * 5000 + "1" + ")" * 5000,
        "show 1 *" + "-" * 5000 + "1",
        "show " + "1^" * 5000 + "1",
        "show " + "sqrt " * 5000 + "1",
        "show " + "9" * 5000,
        "show " + "9^999 * " * 5000 + "1",
        "show " + "exp(1 - " * 40 + "1/3" + ")" * 40,
        "show " + " + ".join(f"1/{10**50 + k}" for k in range(5000)),
        "param q\nshow sqrt(q^999 - 3 q^500 + 1)",
        "param q\nshow max(" + "q, " * 200 + "1)",
        "#" * (complexity.MAX_CHARACTERS + 1),
        build_let_chain("{0} + 1", 500),
        build_let_chain("sin({0}) + cos({0})", 30),
        build_let_chain("{0} ({0} + 1)", 30),
    ],
    ids=range(14),
)
def test_input_past_a_limit_is_rejected(text):
    with pytest.raises(LocatedError, match="limit"):
        parse(text)


def test_reading_stops_far_past_the_limit_of_nesting():
    with pytest.raises(LocatedError, match="nested deeper"):  # and not that the end is missing
        parse("show " + "(" * 5000)


def test_nesting_up_to_the_limit_is_read():
    depth = complexity.MAX_NESTING - 1
    derivation = parse("signal x\nshow " + "<x " * depth + "x" + ">" * depth)
    assert str(derivation.claims[0].objects[0]).count("<") == depth


def test_unreadable_files(tmp_path):
    path = tmp_path / "wide.derive"
    with pytest.raises(InputError, match="cannot be read"):
        parse_file(path)
    path.write_text("show 1", encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        parse_file(path)
