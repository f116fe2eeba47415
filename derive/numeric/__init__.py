"""The numerical evaluator. It implements definitions only, and shares no rule with the calculus."""

# These modules register their node types with the compiler.
from derive.numeric import (  # noqa: F401
    call_nodes,
    extremum_terms,
    model_nodes,
    ode_solver,
    routine_calls,
    sympy_nodes,
)
from derive.numeric.caches import clear_caches
from derive.numeric.evaluation import evaluate

__all__ = ["clear_caches", "evaluate"]
