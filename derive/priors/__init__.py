"""Priors: the law of one entry of a vector, or of one row of a matrix."""

from derive.priors.rows import (
    IID,
    AnyRowPrior,
    FiniteRows,
    OneHot,
    RowPrior,
    WeightedRow,
    finite,
    iid,
    one_hot,
)
from derive.priors.scalar import (
    AnyPrior,
    Component,
    Density,
    Mixture,
    Prior,
    bernoulli,
    gaussian,
    rademacher,
    sparse_gaussian,
    two_point,
    uniform,
)

__all__ = [
    "IID", "AnyPrior", "AnyRowPrior", "Component", "Density", "FiniteRows", "Mixture", "OneHot", "Prior",
    "RowPrior", "WeightedRow", "bernoulli", "finite", "gaussian", "iid", "one_hot", "rademacher",
    "sparse_gaussian", "two_point", "uniform",
]  # fmt: skip
