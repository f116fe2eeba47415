"""The limits of PCA. They depend on the prior only through `rho`, its second moment.

An overlap here is the squared overlap of the signal with the top eigenvector of norm sqrt(n). It is also the
best factor delta by which to scale that vector's outer product.
"""

from sympy import Piecewise, sqrt

from derive.formulas.closed_form import make_closed_form
from derive.formulas.symbols import alpha, lam, rho

# The spiked Wigner model: the top eigenvalue of Y/sqrt(n), and (3.0.2).
_is_above_threshold = lam * rho**2 >= 1
wigner_eigenvalue = make_closed_form(
    Piecewise((sqrt(lam) * rho + 1 / (sqrt(lam) * rho), _is_above_threshold), (2, True))
)
wigner_overlap = make_closed_form(Piecewise((rho - 1 / (lam * rho), _is_above_threshold), (0, True)))
wigner_mse = make_closed_form(
    Piecewise(((2 - 1 / (lam * rho**2)) / lam, _is_above_threshold), (rho**2, True))
)

# The spiked covariance model. Section 4.2 prints the case rho = 1, and the singular value of Y/sqrt(m):
# this is that of Y/sqrt(n).
_snr = lam * rho
_is_above_threshold = _snr**2 * alpha >= 1
_loss = (1 + _snr) / (_snr * (_snr * alpha + 1))
covariance_singular_value = make_closed_form(
    Piecewise((sqrt((1 + _snr) * (1 + alpha * _snr) / _snr), _is_above_threshold), (1 + sqrt(alpha), True))
)
covariance_overlap = make_closed_form(
    Piecewise(((_snr**2 * alpha - 1) / (lam * (_snr * alpha + 1)), _is_above_threshold), (0, True))
)
covariance_mse = make_closed_form(
    Piecewise((rho**2 * _loss * (2 - _loss), _is_above_threshold), (rho**2, True))
)
