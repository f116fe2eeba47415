"""Each formula is read as the expected text, or refused for the expected cause."""
# ruff: noqa: E501

import pytest
from manuscript_samples import PLANTED, SPINS, read_claims, read_display


def parse_table(text):
    return [tuple(map(str.strip, line.split(" ==> "))) for line in text.strip().splitlines()]


PLANTED_READINGS = parse_table(r"""
\frac1n + \tfrac12 q = \sqrt q \, t^2 . ==> 1/n + 1/2 q = sqrt(q) t^2
\lambda(1-q) = q_1 r(t)^2, ==> lambda (1 - q) = q1 r(t)^2
λ ≤ 0.5 q − {1 \over n} ==> lambda <= 0.5 q - 1/n
\E\langle x_1\rangle^2 = (\E\langle x_1\rangle)^2 ==> E[<x[1]>^2] = (E<x[1]>)^2
\E \langle x_1\rangle X_1 \E X_1^2 = 0 ==> E[<x[1]> X[1]] E[X[1]^2] = 0
\E\langle x_1\rangle \E\langle x_2 \rangle q = \E[X_1]^2 ==> E[<x[1]>] E[<x[2]> q] = E[X[1]]^2
\E(X_1 - \langle x_1\rangle)^2 = \E(X_1) q ==> E[(X[1] - <x[1]>)^2] = E[X[1]] q
\E\left<x^*_1 x^{(2)}_1 {x_1^{(3)}}^2\right>_{n,t} = 0 ==> E<X[1] x2[1] x3[1]^2> = 0
\E\langle x_1^0 x_1^{\star 2}\rangle = 0 ==> E<X[1] X[1]^2> = 0
\E\langle {\bf x}\cdot\vec X\rangle = \E\langle x^\top X\rangle ==> E<x.X> = E<sum(i, x[i] X[i])>
\E\|X - \langle\bm x\rangle\|^2 = \E\langle\langle x, X\rangle\rangle ==> E[sum(i, (X[i] - <x[i]>)^2)] = E<sum(i, x[i] X[i])>
\E\,\langle x\rangle\cdot\langle x\rangle = \E \langle W\cdot x\rangle ==> E[sum(i, <x[i]>^2)/n] = E<W.x>
\E_W \langle x_1\rangle = \E[X_1 W_1 \mid X] ==> E[<x[1]> given X, Z] = E[X[1] W[1] given X]
\operatorname{Var}(\log\mathcal Z_n) \leqslant \mathrm{Cov}(X_1, X_2) ==> Var(logZ) <= Cov(X[1], X[2])
\sum_{1\le i<j\le n} \E Z_{ij} = \sum\limits_{i,j=1}^n \E X_i X_j ==> sum(i<j, E[Z[i,j]]) = sum(i, j, E[X[i] X[j]])
\sum_{i\le j} X_i X_j = \sum_{i\neq j} X_i X_j ==> sum(i <= j, X[i] X[j]) = sum(i != j, X[i] X[j])
\sum_{i\in[n]} X_i = \sum_{\substack{1\le i,j\le n\\ i\ne j}} X_i ==> sum(i, X[i]) = sum(i != j, X[i])
X_i = \sum_{j\ne i} X_j ==> X[i] = sum(j for j != i, X[j]) for i
\sum_{i=1}^{n-1}\sum_{j=i+1}^n X_i X_j = X_n ==> sum(i for i < n, sum(j for j > i, X[i] X[j])) = X[n]
\sum_{i<j} X_i X_j - q X_j + \sum_i X_i + W_i = 0 ==> sum(i<j, X[i] X[j] - q X[j]) + sum(i, X[i] + W[i]) = 0
\sum_i X_i + 1 = \binom n2 ==> sum(i, X[i]) + 1 = (n (n - 1)/2)
F'(t) = \partial_t F = \frac{{\rm d}}{{\rm d}t} F(t) = \dot F(t) ==> F'(t) = diff(F(t), t) = diff(F(t), t) = F'(t)
\frac{\partial^2 F}{\partial t\,\partial q} = \partial_q^2 \frac1n \E\log\mathcal{Z}_n ==> diff(diff(F(t), t), q) = diff(1/n E[logZ], q, 2)
\frac{\partial F}{\partial t}(0) = \frac12 \partial_t F\Big|_{t=0} ==> at(diff(F(t), t), t = 0) = at(1/2 diff(F(t), t), t = 0)
\left. t + q \right|_{t=0} = \frac{d}{dt}\bigg\vert_{t=1} F(t) ==> at(t + q, t = 0) = at(diff(F(t), t), t = 1)
\frac{\partial}{\partial W_i}\langle x_i\rangle = 0 ==> diff(<x[i]>, W[i]) = 0 for i
\int_0^1 F'(t) - q\,\mathrm{d}t = \int_0^\infty du\, e^{-u} ==> integral(F'(t) - q, t, 0, 1) = integral(exp(-u), u, 0, oo)
\sup_{u\in[0,1]}\{u - u^2\} = \max(q, t) ==> sup(u - u^2, u, 0, 1) = max(q, t)
\tanh^2(q) + \ln\cosh q = \tanh'(q) + 2|q - t| ==> tanh(q)^2 + log(cosh(q)) = (1 - tanh(q)^2) + 2 abs(q - t)
q = t + \mathcal{O}(n^{-1}) = t + o_n(1) ==> q = t + O(n^(-1)) = t + o(1, n)
q &= t \\ &\quad - 1 \nonumber\\[2pt] &\overset{(a)}{\le} \Big( t \\ & + 1 \Big) \times \\ & q ==> q = t - 1 <= (t + 1) q
q &=& t, \\ &\stackrel{\eqref{a}}{=}& 1 && \text{by symmetry} ==> q = t = 1
q + 1 &= t \\ -t &= q ==> q + 1 = t; -t = q
2q &= t & 2t &= q \quad\text{and}\quad 2 = q ==> 2 q = t; 2 t = q; 2 = q
q ={}& \underbrace{t + 1}_{\ge 0} \textcolor{red}{- 2} ==> q = t + 1 - 2
q^2 \le q, \qquad 0 \le q \le 1 ==> q^2 <= q given 0 <= q <= 1
q^2 \le q \quad \text{for all } q \in (0, 1] ==> q^2 <= q given q > 0, q <= 1
\E Z_{ij} X_i = 0, \quad 1\le i<j\le n ==> E[Z[i,j] X[i]] = 0 for i, j given i < j
\E X_i = 0, \qquad i = 1, \dots, n ==> E[X[i]] = 0 for i
\E\langle \mathbf{x}\rangle = \E\mathbf{X} ==> E<x[i]> = E[X[i]] for i
2 m = q \quad\text{where}\quad m = \E X_1 ==> 2 m = q
m_i := \langle x_i\rangle, \quad \E m_1 = 0 ==> E[m[1]] = 0
\phi(u) \triangleq u^2 + q, \quad \phi(t) = 0 ==> phi(t) = 0
\E\log(\mathcal Z_n) = \int_0^1 dt\, F'(t) + F(0) ==> E[logZ] = integral(F'(t), t, 0, 1) + F(0)
\E |X_i| |X_j| = \sum_{k<\ell} X_k X_\ell \qquad (i \ne j) ==> E[abs(X[i]) abs(X[j])] = sum(k<ell, X[k] X[ell]) for i, j given i != j
\sum_i \sum_{j,k \ne i} 1 = \sum_{i=1}^n \sum_{j=1}^i 1 ==> sum(i, sum(j, k for j != i, k != i, 1)) = sum(i, sum(j for j <= i, 1))
\sum_{1 \le i,j < n} 1 = \sum_{i,j : i<j} 1 ==> sum(i, j for i < n, j < n, 1) = sum(i<j, 1)
\sum_i X_i \sum_{1\le i<j\le n} X_j = 0 ==> sum(i, X[i] sum(i<j, X[j])) = 0
q^2 \le q \quad\text{and}\quad q \le 1 \\ q \le t ==> q^2 <= q; q <= 1; q <= t
q^2 \le q \text{ for } q < 1 \text{ and } t < q ==> q^2 <= q given q < 1, t < q
\int_0^1 \frac{du}{1+u} = 1 ==> integral(1/(1 + u), u, 0, 1) = 1
f(u) := \E(u + W_1)^2, \quad \E f(X_1) = f(q) ==> E[f(X[1])] = f(q)
\begin{cases} q = t & t < 1 \\ 2 q = t & \text{if } t < 1 \end{cases} ==> q = t given t < 1; 2 q = t given t < 1
q^* \coloneqq 2 q = t =: \bar t ==> 2 q = t
""")
SPIN_READINGS = parse_table(r"""
\nu(R_{12}^2) = \nu\left( R_{1,2} R_{2, 3} \right)^2 ==> E<(sigma1.sigma2)^2> = (E<(sigma1.sigma2) (sigma2.sigma3)>)^2
\E\langle\sigma_1^2 \sigma^1_2\rangle = \E\langle(\sigma_1)^2\rangle ==> E<sigma2[1] sigma1[2]> = E<sigma[1]^2>
\nu(\sigma^1\cdot\boldsymbol\sigma^2) = \E\operatorname{th}^2(\beta g_{12}) ==> E<sum(i, sigma1[i] sigma2[i])> = E[tanh(beta g[1,2])^2]
""")
PLANTED_REFUSALS = parse_table(r"""
q/2n = 1 ==> is under the `/`
q(t) = 1 ==> looks like a call
\log\mathcal Z_n(2q) = 1 ==> looks like a call
\log Z = 1 ==> read \log Z as logZ
\log 2\cosh q = 1 ==> in the argument
\log(1+q)^2 = 1 ==> inside the logarithm
q^23 = 1 ==> follows another
2\frac12 = q ==> mixed number
2{q + t} = 1 ==> braces print nothing
\E(X_1)^2 = 1 ==> inside the expectation or outside
\E[X_1 - q]^2 = 1 ==> inside the expectation or outside
\E(X_1) W_1 = 1 ==> covers
\E_{P_0} X_1 = 1 ==> read \mathbb{E}_{P_0}[#1] as E[#1]
\E[X_1 | Y] = 1 ==> conditioned on an observation
\E\langle x_1\rangle_0 = 1 ==> another measure
\E\langle x_1\rangle_{q_1} = 1 ==> does not depend on q1
\E\langle x_1^a\rangle = 1 ==> replicas superscript
\E\langle x^1\cdot x^2\rangle = 1 ==> replicas superscript
\E\langle x X\rangle = 1 ==> two vectors
\E\langle x\rangle = 1 ==> is a vector
\E <x_1> = 1 ==> \langle
\E x_1 = 1 ==> outside every bracket
\mathbf{q} = 1 ==> is bold
\mathcal{Z}_{ij} = 1 ==> not declared
\frac1n\sum_i X_i + W_i = 1 ==> free here, after a sum
-\sum_i X_i + W_i = 1 ==> free here, after a sum
\sum_i X_i + W_i + 1 = 1 ==> covers this term
\sum_{j\ne i} X_j = 1 ==> over j alone
\sum_{i=1}^3 X_i = 1 ==> no size
\sum_{i=1}^N X_i = 1 ==> limit N is no size
\sum_{1\le i\le m} X_i = 1 ==> over i alone
\sum_{i,j<k} X_k = 1 ==> is not read
\sum_i \sum_{i<j} X_j = 1 ==> already has a value
|q| = q \quad \forall q \in \mathbb{R} ==> reaches beyond
t < 1, \quad 0 < t < 2 ==> reaches beyond
q &\le 1 \quad \text{if } q \le 1 \\ &\le t ==> which statement
W_1 \stackrel{\text{in law}}{=} -W_1 ==> change the meaning
\E W_1 \E[W_1 | W] = 1 ==> covers this one
q \nleq t ==> states nothing
f(u) := \E(u + W_1)^2, \quad \E f(W_1) = 4 ==> binds W
f(u) := \int_0^1 u t\,dt, \quad f(t) = 1 ==> binds t
\begin{cases} q & t < 1 \\ 2 & t > q \end{cases} = q ==> holds no relation
\begin{array}{cc} q & t \end{array} = 1 ==> holds no relation
\sum_{x} 1 = 1 ==> configurations
\partial_t F(0) = 1 ==> before or after
\partial_t F r(t) = 1 ==> derivative covers
t\,\partial_t F|_{t=0} = 1 ==> which factors
\sup_q q t - q^2 = 1 ==> later terms
\int_0^1 t = 1 ==> no differential
q \approx t ==> states nothing
q \equiv t ==> derive: define
q \overset{d}{=} t ==> change the meaning
q \stackrel{n\to\infty}{=} t ==> change the meaning
q = t \pm 1 ==> no meaning
q = (t + 1 ==> not closed
q = t + ==> operand is missing
&= t ==> expression is missing
q &= t \\ &- 1 = t ==> continues the one above
q = t \quad \text{with high probability} ==> are not read
q = t, \quad Z \sim N(0, 1) ==> states nothing
q = \begin{cases} 1 & t < 1 \\ 2 \end{cases} ==> cases
q := 2 t ==> declares q
m := X_i ==> index i is free
\alpha = 1 ==> derive: param alpha
""")


@pytest.mark.parametrize(("formula", "expected"), PLANTED_READINGS)
def test_planted_display_is_read(formula, expected):
    claim = read_display(formula)
    assert (claim.unreadable, claim.reading) == ("", expected)


@pytest.mark.parametrize(("formula", "expected"), SPIN_READINGS)
def test_spin_display_is_read(formula, expected):
    claim = read_display(formula, SPINS)
    assert (claim.unreadable, claim.reading) == ("", expected)


@pytest.mark.parametrize(("formula", "cause"), PLANTED_REFUSALS)
def test_doubtful_display_is_refused_at_its_line(formula, cause):
    claim = read_display(formula)
    assert cause in claim.unreadable, claim.reading
    assert claim.unreadable.startswith(f"paper.tex:{PLANTED.count('\n') + 2}:")
    assert not claim.statements


def test_dot_has_no_default():
    claim = read_display(r"\E\langle x\cdot X\rangle = 0", PLANTED.replace("% derive: dot overlap\n", ""))
    assert "dot overlap" in claim.unreadable


def test_two_sizes_show_every_range():
    preamble = "% derive: signal u[n]\n% derive: signal v[m]\n"
    assert read_display(r"\sum_{j=1}^m V_j = m", preamble).reading == "sum(j in 1..m, V[j]) = m"
    assert "run to" in read_display(r"\sum_{j=1}^n V_j = m", preamble).unreadable


def test_rows_of_a_rank_k_signal_are_vectors():
    claim = read_display(r"X_1^\top X_2 = \sum_{a=1}^k X_{1a} X_{2a}", "% derive: signal x[n,k]\n")
    assert claim.reading == "sum(i, X[1,i] X[2,i]) = sum(a in 1..k, X[1,a] X[2,a])"


def test_later_definition_replaces_earlier_one():
    first, second = read_claims(r"\[ m := q \] \[ m = 1 \] \[ m := t \] \[ m = 1 \]")
    assert (first.reading, second.reading) == ("m = 1", "m_2 = 1")


@pytest.mark.parametrize("definition", [r"m := \alpha", r"m := (t", r"m := \E x_1 \pm 1", r"\alpha =: m"])
def test_unreadable_definition_hides_earlier_one(definition):
    *_, use = read_claims(rf"\[ m := q \] \[ {definition} \] \[ m = q \]")
    assert "was not read" in use.unreadable


def test_mapping_defines_a_function():
    [claim] = read_claims(r"\[ \psi : t \in [0,1] \mapsto q t \] \[ \psi'(t) = \psi(1) \]")
    assert claim.reading == "psi'(t) = psi(1)"
