"""Inert SymPy nodes for statements about Gibbs measures. Nothing here simplifies or evaluates."""

from derive.expressions.averages import (
    Bracket,
    ConditionalExpect,
    E,
    Expect,
    LogZ,
    Source,
    binds_source,
    find_free_sources,
)
from derive.expressions.calls import (
    Call,
    Definition,
    DerivedForm,
    get_derived_form,
    named,
    resolve_named_definition,
)
from derive.expressions.copy_replacement import replace_copies
from derive.expressions.derivatives import EntryDerivative, diff
from derive.expressions.extrema import argmax, argmin, conjugate, inf, sup
from derive.expressions.models import (
    Channel,
    ChannelOutput,
    Model,
    counting_measure,
    describe_partition_function,
)
from derive.expressions.moments import Cov, Covariance, Var
from derive.expressions.node import Node, find_instances, walk_expression
from derive.expressions.observations import Observation
from derive.expressions.orders import O, OrderTerm, o
from derive.expressions.parameter_arrays import ParameterArray, ParameterEntry, parameter, parameters
from derive.expressions.ranges import IndexRange, SiteChain, build_range, distinct, increasing
from derive.expressions.substitution import at, integral
from derive.expressions.sums import RestrictedSum, SiteSum, expand_sum, total
from derive.expressions.symbols import (
    Bounded,
    Index,
    function,
    get_bounds,
    indices,
    size,
)
from derive.expressions.taylor_series import SeriesForm, get_series_remainder, series
from derive.expressions.variables import PLANTED, Copy, Entry, Noise, Overlap, Signal, overlap

__all__ = [
    "PLANTED",
    "Bounded",
    "Bracket",
    "Call",
    "Channel",
    "ChannelOutput",
    "ConditionalExpect",
    "Copy",
    "Cov",
    "Covariance",
    "Definition",
    "DerivedForm",
    "E",
    "Entry",
    "EntryDerivative",
    "Expect",
    "Index",
    "IndexRange",
    "LogZ",
    "Model",
    "Node",
    "Noise",
    "O",
    "Observation",
    "OrderTerm",
    "Overlap",
    "ParameterArray",
    "ParameterEntry",
    "RestrictedSum",
    "SeriesForm",
    "Signal",
    "SiteChain",
    "SiteSum",
    "Source",
    "Var",
    "argmax",
    "argmin",
    "at",
    "binds_source",
    "build_range",
    "conjugate",
    "counting_measure",
    "describe_partition_function",
    "diff",
    "distinct",
    "expand_sum",
    "find_free_sources",
    "find_instances",
    "function",
    "get_bounds",
    "get_derived_form",
    "get_series_remainder",
    "increasing",
    "indices",
    "inf",
    "integral",
    "named",
    "o",
    "overlap",
    "parameter",
    "parameters",
    "replace_copies",
    "resolve_named_definition",
    "series",
    "size",
    "sup",
    "total",
    "walk_expression",
]  # fmt: skip
