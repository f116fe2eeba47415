"""Preambles and helpers for the tests of the manuscript reader."""

from derive.parser.latex import parse_manuscript

PLANTED = r"""\newcommand{\E}{\mathbb{E}}
% derive: signal x[n]
% derive: param lambda, q, q1
% derive: param t in (0, 1)
% derive: function r(t)
% derive: noise Z, W
% derive: observe Y[i,j] = sqrt(lambda t/n) X[i] X[j] + Z[i,j] for i < j
% derive: observe V[i] = sqrt(q) X[i] + W[i]
% derive: dot overlap
% derive: read \log\mathcal{Z}_n as logZ
% derive: let F(t) = E[logZ]/n
"""
SPINS = r"""\newcommand{\E}{\mathbb{E}}
% derive: spins sigma[N] in {-1, 1}
% derive: param beta, h
% derive: noise g
% derive: hamiltonian beta/sqrt(N) sum(i<j, g[i,j] sigma[i] sigma[j]) + h sum(i, sigma[i])
% derive: replicas superscript
% derive: dot sum
% derive: read R_{#1,#2} as sigma#1.sigma#2
% derive: read \nu(#1) as E<#1>
"""


def read_claims(body, preamble=PLANTED):
    return parse_manuscript(preamble + body, "paper.tex").claims


def read_display(formula, preamble=PLANTED, environment="align"):
    """The last claim of a manuscript that ends with the display `formula`."""
    return read_claims(f"\\begin{{{environment}}}\n{formula}\n\\end{{{environment}}}\n", preamble)[-1]
