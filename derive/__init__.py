"""A symbolic-numeric verifier for derivations in high-dimensional inference.

Each name is imported on first use, so that the command line starts without SymPy. docs/api.md is the index.
"""

lazy from derive.asymptotics import (
    NeedleInHaystack,
    SpikedCovariance,
    SpikedWigner,
    SpikedWishart,
    critical_point,
    phase_diagram,
    tricritical_point,
)
lazy from derive.claims import (
    Claim,
    Result,
    Verdict,
    at_least,
    at_most,
    chain,
    claim,
    definition,
    equal,
    erratum,
    show,
    stays_bounded,
    tends_to,
    untested,
)
lazy from derive.errors import DeriveError, InputError, PrecisionError, Unsupported
lazy from derive.expressions import (
    Channel,
    Cov,
    Definition,
    E,
    Model,
    Noise,
    O,
    Signal,
    Var,
    argmax,
    argmin,
    at,
    conjugate,
    counting_measure,
    diff,
    function,
    increasing,
    indices,
    inf,
    integral,
    named,
    o,
    overlap,
    parameter,
    parameters,
    size,
    sup,
    total,
)
lazy from derive.expressions.flows import Flow
lazy from derive.output.tex import latex
lazy from derive.output.text import text
lazy from derive.parser import parse, parse_prior
lazy from derive.priors import (
    AnyPrior,
    Density,
    Mixture,
    Prior,
    bernoulli,
    finite,
    gaussian,
    rademacher,
    sparse_gaussian,
    two_point,
    uniform,
)
lazy from derive.scalar_channel import ScalarChannel
lazy from derive.verify import check

__all__ = [
    "AnyPrior", "Channel", "Claim", "Cov", "Definition", "Density", "DeriveError", "E", "Flow", "InputError",
    "Mixture", "Model", "NeedleInHaystack", "Noise", "O", "PrecisionError", "Prior", "Result",
    "ScalarChannel", "Signal", "SpikedCovariance", "SpikedWigner", "SpikedWishart", "Unsupported", "Var",
    "Verdict", "argmax", "argmin", "at", "at_least", "at_most", "bernoulli", "chain", "check", "claim",
    "conjugate", "counting_measure", "critical_point", "definition", "diff", "equal", "erratum", "finite",
    "function", "gaussian", "increasing", "indices", "inf", "integral", "latex", "named", "o", "overlap",
    "parameter", "parameters", "parse", "parse_prior", "phase_diagram", "rademacher", "show", "size",
    "sparse_gaussian", "stays_bounded", "sup", "tends_to", "text", "total", "tricritical_point", "two_point",
    "uniform", "untested",
]  # fmt: skip
