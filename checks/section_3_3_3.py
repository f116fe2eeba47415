"""Section 3.3.3: the Aizenman-Sims-Starr scheme."""

from sympy import Eq, Expr, Piecewise, Sum, exp, sqrt

from derive.claims import claim, definition, equal, erratum, tends_to
from derive.expressions import E, Model, Signal, function, named, overlap, replace_copies, size, total
from derive.formulas import pinning, wigner
from derive.formulas.cavity import Z_second, Z_tilde, reduced_hamiltonian, s_0, y, y_0, z_0
from derive.formulas.pinning import pinned
from derive.formulas.symbols import Z, Z_prime, i, j, lam, n

from ._cavity import (
    CORRECTED_Y_NOTE,
    LARGE_SIZES_NOTE,
    ONE_EPSILON_NOTE,
    RATIO_NOTE,
    A,
    large_sizes,
    sampled_A,
    sampled_F_eps,
    state_limit,
    wigner_cavity,
)

signal = wigner.signal()
X, x, x2 = signal.copies(2)
L = pinning.mask(signal).planted
f, F = function("f", positive=False), function("F", positive=False)
k = size("k")

H, H_reduced = wigner.hamiltonian, reduced_hamiltonian(X, x)
log_Z = pinning.perturbed(wigner.model()).log_z
A_0 = named("A_0", E(log_Z.subs(n, n + 1)) - E(log_Z), r"A^{(0)}_{n,\epsilon}")
printed_diagonal = sqrt(lam) / sqrt(2 * n)


def integrate_against_prior(body: Expr, of: Signal = signal) -> Expr:
    """The sum over x of P_0(x) body(xbar)."""
    return Model(of).bracket(pinned(body, of))


def build_log_normalizer(reduced: Model) -> Expr:
    """Of the weights exp(H'_n(xbar)), for which the paper has no symbol."""
    return named("logZ_reduced", pinning.perturbed(reduced).log_z, r"\log \mathcal{Z}'_{n,\epsilon}")


def build_covariance(process: Expr) -> Expr:
    """Of the values at two configurations, in the noise alone."""
    noises = Z, Z_tilde, Z_second
    other = replace_copies(process, {x: x2})
    return E(process * other, noises) - E(process, noises) * E(other, noises)


# The system of n + 1 sites, whose last spin is sigma.
extended_signal = signal.subs(n, n + 1)
X_all, x_all = extended_signal.copies()
sigma = x_all[n + 1]
last_site = sigma * z_0(X_all, x_all, X_all[n + 1], Z[i, n + 1]) + sigma**2 * s_0(x_all)
reduced_extended_model = Model(extended_signal, reduced_hamiltonian(X_all, x_all), label=[n])

# H_n on the noise that couples it to H'_n + y_0; sec-3.3.3/y0-in-law shows that its law is unchanged.
coupled_noise = sqrt(n / (n + 1)) * Z[i, j] + Z_tilde[i, j] / sqrt(n + 1)
H_coupled = total(i < j, H.body.xreplace({Z[i, j]: coupled_noise}))
log_Z_coupled = pinning.perturbed(Model(signal, H_coupled, label=[n])).log_z
COUPLING_NOTE = (
    "It is verified for each draw of the disorder, with the noise of H_n taken to be sqrt(n/(n+1)) Z + "
    "Z_tilde/sqrt(n+1), which is standard Gaussian. The sums over x and sigma are taken as one over S^(n+1)."
)

# The density of the observations given that the signal is x, up to a factor without x.
Y = sqrt(lam / (n + 1)) * X[i] * X[j] + Z[i, j]
matches_revealed = Piecewise((1, Eq(total(i, L[i] * (x[i] - X[i]) ** 2), 0)), (0, True))
likelihood = matches_revealed * exp(-total(i < j, (Y - sqrt(lam / (n + 1)) * x[i] * x[j]) ** 2) / 2)
observable = f(total(i, x[i] * Z_prime[i]))  # the free Z' makes it tell every two configurations apart


def expand_y(diagonal: Expr) -> Expr:
    return (
        diagonal * total(i, Z_second[i] * x[i] ** 2)
        + lam / (2 * n**2) * total(i, x[i] ** 2 * X[i] ** 2 - x[i] ** 4 / 2)
        + total(
            i < j,
            sqrt(lam) / n * x[i] * x[j] * (Z_tilde[i, j] + sqrt(lam) / n * X[i] * X[j])
            - lam / (2 * n**2) * x[i] ** 2 * x[j] ** 2,
        )
    )


# What "of negligible order" asks of y: the covariance of y_0, up to the factor (n+1)/n and this diagonal.
covariance_near_y_0 = (n + 1) / n * build_covariance(y_0(X, x)) + lam / (2 * n**2) * total(
    i, (x[i] * x2[i]) ** 2
)

telescoping = claim(
    "sec-3.3.3/telescoping",
    equal(F(n), Sum((k + 1) * F(k + 1) - k * F(k), (k, 0, n - 1)) / n),
    note="For any sequence F. Each term is a difference of two E log Z, because k F_k is E log Z_k.",
)
limsup_bound = claim(
    "eq-3.3.6",
    state_limit(pinning.free_energy / A_0, 1, relation="<="),
    note=ONE_EPSILON_NOTE + RATIO_NOTE,
)
closeness = claim(
    "sec-3.3.3/a-close-to-a0",
    state_limit(A / A_0, 1),
    note=CORRECTED_Y_NOTE + ONE_EPSILON_NOTE + RATIO_NOTE,
)

claims = [
    telescoping,
    definition("sec-3.3.3/a0-def", A_0),
    definition("sec-3.3.3/partition-function", exp(log_Z)),
    limsup_bound,
    claim(
        "sec-3.3.3/cavity-decomposition",
        equal(H.subs(n, n + 1), reduced_extended_model.hamiltonian + last_site),
    ),
    claim(
        "sec-3.3.3/y0-in-law",
        equal(E(H, Z), E(H_reduced + y_0(X, x), (Z, Z_tilde))),
        equal(build_covariance(H), build_covariance(H_reduced + y_0(X, x))),
        equal(H_coupled, H_reduced + y_0(X, x)),
        note="Given X both sides are Gaussian processes, so their means and covariances settle it. "
        "The last statement is the coupling that later claims use.",
    ),
    claim(
        "eq-3.3.7",
        equal(
            wigner_cavity.bracket(observable),
            integrate_against_prior(observable * exp(H_reduced)) / integrate_against_prior(exp(H_reduced)),
        ),
        note="The left side is the posterior that the text says this is. The divisor is read as the sum of "
        "the weights exp(H'_n), although the text reuses the symbol of the partition function of H_n for it.",
    ),
    claim(
        "sec-3.3.3/gibbs-is-posterior",
        equal(
            wigner_cavity.bracket(observable),
            Model(signal).bracket(observable * likelihood) / Model(signal).bracket(likelihood),
        ),
        by="numerics",
        note="Bayes' formula, for each draw of X, Z and L, with (3.3.7) normalised.",
    ),
    claim(
        "sec-3.3.3/partition-rewrite",
        equal(
            exp(log_Z.subs(n, n + 1)),
            integrate_against_prior(
                exp(reduced_extended_model.hamiltonian) * exp(last_site), extended_signal
            ),
        ),
        equal(exp(log_Z_coupled), integrate_against_prior(exp(H_reduced) * exp(y_0(X, x)))),
        note=COUPLING_NOTE,
    ),
    claim(
        "sec-3.3.3/a0-cavity",
        equal(
            exp(log_Z.subs(n, n + 1) - build_log_normalizer(reduced_extended_model)),
            pinning.bracket(reduced_extended_model, exp(last_site)),
        ),
        equal(
            exp(log_Z_coupled - build_log_normalizer(wigner_cavity.bulk)),
            wigner_cavity.bracket(exp(y_0(X, x))),
        ),
        note="The printed identity is E log of the first ratio, minus E log of the second. " + COUPLING_NOTE,
    ),
    claim(
        "sec-3.3.3/z-def",
        equal(
            total(i, sqrt(lam / n) * Z_prime[i] * x[i] + lam / n * X[i] * wigner_cavity.X_new * x[i]),
            wigner_cavity.z(x),
        ),
    ),
    claim("sec-3.3.3/s-def", equal(-lam / (2 * n) * total(i, x[i] ** 2), wigner_cavity.s(x))),
    erratum(
        claim(
            "sec-3.3.3/y-def",
            equal(expand_y(printed_diagonal), y(X, x, printed_diagonal)),
            equal(build_covariance(y(X, x, printed_diagonal)), covariance_near_y_0),
            note="The two printed forms of y agree. The second statement, which fails, is the exact form of "
            "the remark that y differs from y_0 by terms of negligible order.",
        ),
        equal(expand_y(sqrt(lam) / (sqrt(2) * n)), y(X, x)),
        equal(build_covariance(y(X, x)), covariance_near_y_0, lam / 2 * overlap(x, x2) ** 2),
        effect="With sqrt(lambda)/sqrt(2n) the term is of order 1, and y is not close to y_0. Lemma 3.3.2 "
        "and Proposition 3.3.2 are about the y with the corrected coefficient.",
        origin="transcription",
    ),
    definition("sec-3.3.3/a-def", A, also=["eq-3.3.12"], note=CORRECTED_Y_NOTE),
    closeness,
    claim(
        "eq-3.3.8",
        tends_to(sampled_F_eps / sampled_A, 1, n, relation="<=", **large_sizes),
        by=[telescoping, limsup_bound, closeness],
        note=CORRECTED_Y_NOTE + LARGE_SIZES_NOTE + RATIO_NOTE,
    ),
]
