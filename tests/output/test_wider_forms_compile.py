"""The LaTeX of ranges, rows, observations, derivatives in an entry and series compiles."""

from derive import finite, gaussian, iid, latex, one_hot, parse, size

MODEL = """signal x[n,k] ~ one_hot(k)
size m
param s, Delta[n,n]
param p in (0, 1)
noise Z
observe Y[i,j] = s X[i,1] X[j,1] + sqrt(Delta[i,j]) Z[i,j] for i != j
observe G[i,j] ~ bernoulli(p sum(a, X[i,a] X[j,a])) for i <= j
show sum(i <= j, G[i,j])^2 + sum(i in 2..n-1, sum(j for j > i, j != n, Delta[i,j]^2 X[j,k]))
show diff(<x[n,1]>, Y[1,2], 2) diff(E[logZ], Delta[1,2]) series(E[logZ], s, 0, 3)^2
"""


def test_wider_forms_compile(pdflatex):
    derivation = parse(MODEL)
    priors = one_hot(size("k")), iid(gaussian, 3), finite({(1, 0): "1/2", (0, 2): "1/2"})
    objects = derivation.model, *(claim.objects[0] for claim in derivation.claims), *priors
    pdflatex("\n".join(rf"\[{latex(obj)}\]" for obj in objects))
