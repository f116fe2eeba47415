"""The choice of a numerical representation for a scalar prior."""

from derive.errors import InputError
from derive.flint_precision import synchronized
from derive.priors import Density, Mixture, Prior, RowPrior
from derive.scalar_channel.input_distribution import InputDistribution
from derive.scalar_channel.mixture_input import MixtureInput
lazy from derive.scalar_channel.density_input import DensityInput
lazy from derive.scalar_channel.simplex_input import CentredSimplex, SimplexInput


@synchronized
def create_input_distribution(prior: Prior) -> InputDistribution:
    """Return the numerical representation of `prior`, which must have no free symbols."""
    if isinstance(prior, Mixture | Density):
        require_numeric_prior(prior)
        return MixtureInput(prior) if isinstance(prior, Mixture) else DensityInput(prior)
    if isinstance(prior, CentredSimplex):
        return SimplexInput(prior)
    if isinstance(prior, RowPrior):
        raise InputError(f"this operation needs a scalar prior, and {prior} is a prior on rows")
    raise InputError(f"expected a prior of atoms and Gaussians, or a density, not {prior!r}")


def require_numeric_prior(prior: Prior) -> None:
    """Raise InputError if `prior` has a free symbol."""
    if prior.free_symbols:
        names = ", ".join(sorted(map(str, prior.free_symbols)))
        raise InputError(f"the prior {prior} needs a number for {names}")
