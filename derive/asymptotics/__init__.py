"""The limits of estimation for any prior: the replica-symmetric solver, thresholds and state evolution."""

from derive.asymptotics.solutions import FixedPoint, Solution
from derive.asymptotics.spiked_models import SpikedCovariance, SpikedModel, SpikedWigner, SpikedWishart
from derive.asymptotics.thresholds import Threshold, Thresholds
lazy from derive.asymptotics.needle_model import NeedleInHaystack
lazy from derive.asymptotics.phase_diagrams import (
    PhaseDiagram,
    critical_point,
    phase_diagram,
    tricritical_point,
)

__all__ = [
    "FixedPoint",
    "NeedleInHaystack",
    "PhaseDiagram",
    "Solution",
    "SpikedCovariance",
    "SpikedModel",
    "SpikedWigner",
    "SpikedWishart",
    "Threshold",
    "Thresholds",
    "critical_point",
    "phase_diagram",
    "tricritical_point",
]
