"""Samples of the spiked models, and the errors of PCA and AMP on them, compared with their limits."""

from derive.simulation.algorithms import AmpStart, amp, estimate_with_pca, spectral_start
from derive.simulation.discretized_prior import DiscretizedPrior
from derive.simulation.experiments import MeasuredQuantity, Simulation, sampler, simulate
from derive.simulation.measured_errors import compute_tensor_error
from derive.simulation.mixed_model import MixedSample, sample_mixed
from derive.simulation.row_samples import RowSample, sample_rows
from derive.simulation.samples import Sample, sample_covariance, sample_wigner, sample_wishart
from derive.simulation.tensor_model import TensorSample, sample_tensor

__all__ = [
    "AmpStart",
    "DiscretizedPrior",
    "MeasuredQuantity",
    "MixedSample",
    "RowSample",
    "Sample",
    "Simulation",
    "TensorSample",
    "amp",
    "compute_tensor_error",
    "estimate_with_pca",
    "sample_covariance",
    "sample_mixed",
    "sample_rows",
    "sample_tensor",
    "sample_wigner",
    "sample_wishart",
    "sampler",
    "simulate",
    "spectral_start",
]
