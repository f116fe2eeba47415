"""Appendix A.4: two coupled signals, and the interpolation between their free energies.

The coupling Q is the law of (g_1(X_i), g_2(X_i)), i = 1..n, for any law of the vector X and any functions g_1
and g_2. Every coupling of finite support has this form.
"""

from sympy import sqrt

from derive.expressions import Channel, E, Model, Noise, function, total
from derive.formulas import vector
from derive.formulas.estimation import image_model, squared_norm
from derive.formulas.symbols import i, lam, t

g_1, g_2 = function("g_1", positive=False), function("g_2", positive=False)
_X, _x = vector.signal().copies()
_X_1, _X_2, _x_1, _x_2 = g_1(_X[i]), g_2(_X[i]), g_1(_x[i]), g_2(_x[i])  # the entries at i

Y_1 = Channel("Y_1", sqrt(lam * t) * _X_1, Noise("Z_1")[i], over=i)
Y_2 = Channel("Y_2", sqrt(lam * (1 - t)) * _X_2, Noise("Z_2")[i], over=i)

interpolating_hamiltonian = (
    sqrt(lam * t) * total(i, _x_1 * Y_1[i])
    - lam * t / 2 * squared_norm(_x_1)
    + sqrt(lam * (1 - t)) * total(i, _x_2 * Y_2[i])
    - lam * (1 - t) / 2 * squared_norm(_x_2)
)
interpolation = Model(vector.signal(), interpolating_hamiltonian, label=[t])
interpolating_free_energy = E(interpolation.log_z)

free_energy_1, free_energy_2 = E(image_model(g_1, "P_1").log_z), E(image_model(g_2, "P_2").log_z)
cost = sqrt(E(squared_norm(_X_1 - _X_2)))  # W_2(P_1, P_2) is its infimum over the couplings
