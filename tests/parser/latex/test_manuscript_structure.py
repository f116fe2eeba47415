"""Macros, environments, comments, labels, included files and their limits."""

import pytest
from manuscript_samples import PLANTED, read_claims, read_display

from derive import InputError
from derive.parser.latex import parse_manuscript, read_manuscript

PARAMETERS = "% derive: param a, b\n"


def list_readings(body):
    return [claim.reading or claim.unreadable for claim in read_claims(body, PARAMETERS)]


@pytest.mark.parametrize(
    "body",
    [
        r"\newcommand*{\f}[2][b]{\frac{#2}{#1}} \[ \f a = 1 \]",
        r"\def\f#1/#2;{{#1\over#2}} $$ \f a/b; = 1 $$",
        r"\def\be#1\ee{\begin{align}#1\end{align}} \be \frac ab &= 1 \ee",
        r"\newcommand\ee{\end{equation}} \begin{equation} \frac ab = 1 \ee",
        r"\newenvironment{eq}{\[\begin{split}}{\end{split}\]} \begin{eq} a/b = 1 \end{eq}",
        r"\def\[{\left[} \def\]{\right]} \begin{equation} \[a\]/b = 1 \end{equation}",
        r"\def\x{a} \let\y\x \def\x{b} \[ \y/\x = 1 \]",
        r"\let\old\frac \renewcommand{\frac}[2]{\old{#2}{#1}} \[ \frac ba = 1 \]",
        r"\def\x{a} \begin{proof} \def\x{b} \end{proof} {\def\x{b}} \[ \x/b = 1 \]",
        r"\newif\iflong \iflong \def\x{b} \else \def\x{a} \fi \iffalse \[ 0 = 1 \] \fi \[ \x/b = 1 \]",
        r"\NewDocumentCommand{\f}{m m}{#1/#2} \providecommand{\f}{0} \[ \f ab = 1 \]",
        r"\newcommand{\broken}{\broken#} $a$$b$ 5\% \verb|$$| \broken \[ a/b = 1 \]",
        r"\newcommand{\hide}[1]{} \hide{\[ 0 = 1 \]} \textbf{\[ a/b = 1 \]} \end{document} \[ 0 = 1 \]",
        "\\begin{comment} \\[ 0 = 1 \\] \\end{comment}\n% \\[ 0 = 1 \\]\n\\[ a % + 1\n /b = 1 \\]",
        r"\begin{IEEEeqnarray}{rCl} \frac ab & = & 1 \IEEEnonumber \end{IEEEeqnarray}",
        r"\begin{alignat*}{2} \frac ab &= 1 \tag{A} \end{alignat*}",
        r"\[ \begin{array}{rcl} \frac ab &=& 1 \end{array} \]",
    ],
)
def test_macros_and_environments_give_one_display(body):
    assert list_readings(body) == ["a/b = 1"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (r"\def\x{\x a} \[ \x = 1 \]", "limit of 100 expansions"),
        (r"\def\x#1{\x{#1#1}} \[ \x a = 1 \]", "limit of 20000 tokens"),
        (r"\ifx\a\b \def\x{a} \else \def\x{b} \fi \[ \x = 1 \]", "conditional"),
        (r"\[" + "(" * 100 + "a" + ")" * 100 + r"= 1 \]", "nested deeper"),
        (r"\begin{equation} a = 1", "ends this display"),
        ("\\[ a = 1\n% derive: skip\n\\]", "before its display"),
    ],
)
def test_bad_display_leaves_the_next_one_readable(body, cause):
    first, second = list_readings(body + r" \begin{align} b = 1 \end{align}")
    assert cause in first
    assert second == "b = 1"


def test_error_has_line_and_column_of_the_macro_call():
    [reason] = list_readings("\\def\\x{\\gamma}\n\\[\n  a = b + \\x \\]")
    assert reason.startswith("paper.tex:4:11: `\\gamma` is not declared")


def test_skipped_displays_are_counted():
    text = rf"""\[ 0 = 1 \]
{PARAMETERS}% derive: skip
\[ 0 = 2 \] \[ a = a \] \[ a + b \]
% derive: off
\[ 0 = 3 \] \[ 0 = 4 \]
% derive: on
\[ b = b \]"""
    manuscript = parse_manuscript(text)
    assert [claim.id for claim in manuscript.claims] == ["line-4", "line-8"]
    assert manuscript.skipped_count == 4


def test_each_labelled_statement_is_a_claim():
    body = r"""\begin{align} \label{one} a &= 1 \\ &= 2 \label{also} \\ 2 a &= 3 \\
    \label{two} 2 b &= 4 \end{align} \[ a = b \label{one} \]"""
    claims = read_claims(body, PARAMETERS)
    assert [claim.ids for claim in claims] == [("one", "also"), ("two",), ("one-2",)]
    assert claims[0].reading == "a = 1 = 2; 2 a = 3"


def test_next_gives_hypotheses_and_lemmas():
    body = "\\[ a = a \\label{eq:a} \\]\n% derive: next given a <= 1 by eq:a, jensen\n"
    body += r"\[ a^2 \le a \] \[ b = b \]"
    lemma, claim, later = read_claims(body, PARAMETERS)
    assert (str(claim.given), claim.by, claim.lemmas) == ("(a <= 1,)", ("eq:a", "jensen"), (lemma,))
    assert (later.given, later.by) == ((), ())


def test_reset_forgets_the_model():
    assert "not declared" in list_readings("\\[ a = a \\]\n% derive: reset\n\\[ a = a \\]")[1]


def test_unreadable_hamiltonian_blocks_only_its_users():
    body = "% derive: hamiltonian\n" + r"\[ H = \gamma x_1 \] \[ F(t) = 0 \] \[ q = q \]"
    hamiltonian, user, other = read_claims(body)
    assert "not declared" in hamiltonian.unreadable
    assert "needs the Hamiltonian" in user.unreadable
    assert other.reading == "q = q"


def test_hamiltonian_that_restates_an_observation_is_not_added_twice():
    [claim] = read_claims("% derive: hamiltonian\n" + r"\[ H = \sum_i \sqrt q W_i x_i \]")
    assert "already adds the channel of W" in claim.unreadable


def test_left_side_of_the_hamiltonian_becomes_a_name():
    preamble = "% derive: spins s[n] in {-1, 1}\n% derive: hamiltonian\n" + r"\[ -H_n(s) = \sum_i s_i \]"
    assert read_display(r"\langle H_n(s^{(2)}) \rangle = 0", preamble).reading == "<H_n(s2)> = 0"


@pytest.mark.parametrize(
    ("comment", "cause"),
    [
        ("dot product", "the form of this comment"),
        ("hamiltonain", "did you mean `hamiltonian`"),
        ("read R as x#1", "#1 stands after"),
        ("param q", "already the parameter"),
        ("check bad: q = alpha", "not declared"),
        ("define", "no display follows"),
    ],
)
def test_bad_comment_is_a_located_error(comment, cause):
    with pytest.raises(InputError, match=f"paper.tex:{PLANTED.count('\n') + 1}:.*{cause}"):
        read_claims(f"% derive: {comment}\n")


def test_first_run_proposes_declarations_that_read_the_manuscript():
    body = r"""\[ H(\bm x) = \sum_{i=1}^N \sqrt{\beta} Z_i x_i + \beta x_i X_i \]
    \[ \partial_\beta \mathbb E \log \mathcal Z_N = \frac N2 \mathbb E\langle \bm x\cdot\bm X\rangle \]"""
    with pytest.raises(InputError, match=r"no `% derive:` comment(.|\n)*\\beta \(3\)") as error:
        parse_manuscript(body)
    comments = [line for line in str(error.value).splitlines() if line.startswith("  % derive:")]
    [claim] = parse_manuscript("\n".join([*comments, "% derive: hamiltonian", body])).claims
    assert claim.reading == "diff(E[logZ], beta) = N/2 E<x.X>"


def write_files(directory, **contents):
    for name, content in contents.items():
        (directory / name.replace("_", ".")).write_text(content)
    return directory / "main.tex"


def test_included_files_supply_macros_statements_and_displays(tmp_path):
    main = write_files(
        tmp_path,
        main_tex="\\usepackage{bm,own}\n% derive: include model.derive\n\\input body \\include{body.tex}",
        own_sty=r"\def\x{a}",
        model_derive="param a,\n  b  # two\n",
        body_tex="\n\\[ \\x = b \\]",
    )
    manuscript = read_manuscript(main)
    assert [(claim.reading, claim.place) for claim in manuscript.claims] == [
        ("a = b", f"{tmp_path}/body.tex:2")
    ] * 2
    assert {path.name for path in manuscript.dependencies} == {"own.sty", "model.derive", "body.tex"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (r"\input{../outside}", "outside the manuscript's directory"),
        (r"\input{link}", "outside the manuscript's directory"),
        ("% derive: include ../outside.tex", "outside the manuscript's directory"),
        (r"\input{main}", "includes itself"),
        (r"\input{missing}", "does not exist"),
        (r"\def\x{\begin{a}\x}\x", "limit of 100 expansions"),
    ],
)
def test_bad_include_or_endless_macro_is_an_error(tmp_path, command, cause):
    (tmp_path / "outside.tex").write_text(r"\[ a = a \]")
    (directory := tmp_path / "paper").mkdir()
    (directory / "link.tex").symlink_to(tmp_path / "outside.tex")
    with pytest.raises(InputError, match=f"main.tex:2:.*{cause}"):
        read_manuscript(write_files(directory, main_tex=f"{PARAMETERS}{command}\n\\[ b = b \\]"))


def test_skip_leaves_out_a_missing_file_and_not_the_next_display(tmp_path):
    main = write_files(tmp_path, main_tex=PARAMETERS + "% derive: skip\n\\input{missing} \\[ a = b \\]")
    assert [claim.reading for claim in read_manuscript(main).claims] == ["a = b"]


def test_latin_1_prose_and_windows_line_ends_are_harmless(tmp_path):
    (path := tmp_path / "main.tex").write_bytes(
        b"%\xc2\xa0derive: param\xc2\xa0a\r\nM\xe9zard\r\n\\[ a = a \\] \\[ a = \xe9 \\]\r\n"
    )
    readable, damaged = read_manuscript(path).claims
    assert (readable.reading, readable.place) == ("a = a", f"{path}:3")
    assert damaged.unreadable
