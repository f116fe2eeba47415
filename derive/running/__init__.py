"""Loading claims from files, and judging them in worker processes.

Importing this package loads neither SymPy nor the engines.
"""

from derive.running.loading import ClaimFile, load, load_claim_files
from derive.running.scheduling import DEFAULT_TIMEOUT, run
from derive.running.selection import find_claims, select

__all__ = ["DEFAULT_TIMEOUT", "ClaimFile", "find_claims", "load", "load_claim_files", "run", "select"]
