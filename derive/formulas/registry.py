"""The names of the formulas in the catalogue, by module."""

from derive.formulas import (
    adaptive,
    amp,
    cavity,
    contextual,
    coupling,
    covariance,
    estimation,
    needle,
    observation,
    pca,
    pinning,
    quantisation,
    scalar,
    side_channel,
    theorems,
    vector,
    wigner,
    wishart,
)

FORMULA_NAMES = frozendict(
    {
        vector: "hamiltonian free_energy mmse mutual_information",
        estimation: "partition_function prior_variance divergence",
        coupling: "interpolating_hamiltonian interpolating_free_energy free_energy_1 free_energy_2 cost",
        observation: "hamiltonian free_energy",
        pinning: "free_energy",
        side_channel: "hamiltonian u fluctuation",
        scalar: "hamiltonian psi overlap mmse mutual_information gaussian_psi gaussian_mmse "
        "gaussian_mutual_information rademacher_psi rademacher_mmse rademacher_mutual_information",
        wigner: "hamiltonian free_energy finite_mmse dummy_mse interpolating_hamiltonian "
        "interpolating_free_energy potential tensor_potential state_evolution mutual_information mmse "
        "gaussian_q_star gaussian_mmse",
        wishart: "hamiltonian free_energy finite_mmse dummy_mse interpolating_hamiltonian "
        "interpolating_free_energy potential state_evolution_u state_evolution_v mmse mmse_u mmse_v",
        cavity: "hamiltonian potential",
        quantisation: "free_energy potential",
        adaptive: "perturbation phi",
        contextual: "free_energy finite_mmse potential limit",
        covariance: "potential stationarity overlap_u mmse gaussian_q_star gaussian_overlap_u gaussian_mmse",
        needle: "threshold amplitude Z_needle needle_term partition_function free_energy rem_free_energy "
        "limiting_free_energy",
        amp: "first_overlap start_norm",
        pca: "wigner_eigenvalue wigner_overlap wigner_mse covariance_singular_value covariance_overlap "
        "covariance_mse",
        theorems: "wigner_information wigner_limit wigner_maximiser wishart_limit finite_mmse_u "
        "finite_mmse_v covariance_maximiser",
    }
)
