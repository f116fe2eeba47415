"""The paper's symbols. `subs` needs these objects: symbols with different assumptions are unequal."""

from numbers import Real

from sympy import Expr

from derive.expressions import Index, Noise, function, indices, parameter, parameters, size
from derive.priors import AnyPrior

type ExprLike = Expr | Real | float | str  # what `derive.exact.exact` converts to an expression

n, m = size("n"), size("m")
i, j, k = indices("i j k", n)
column = Index("j", m)  # the paper's j in Chapter 4, where it runs to m

lam, alpha, gamma = parameters("lambda alpha gamma")
q, q_u, q_v = parameters("q q_u q_v")
q_star, q_u_star, q_v_star = parameters("q^* q_u^* q_v^*")  # maximisers of the potentials
rho = parameter("rho")  # the second moment of a prior
p = size("p")  # the order of a tensor

t = parameter("t", 0, 1)
r1, r2 = parameters("r1 r2")
q1, q2 = function("q1"), function("q2")

Z, Z_prime, Z_u, Z_v = Noise("Z"), Noise("Z'"), Noise("Z^(u)"), Noise("Z^(v)")

P_0, P_U, P_V = AnyPrior("P_0"), AnyPrior("P_U"), AnyPrior("P_V")
P_X = AnyPrior("P_X", correlated=True)
