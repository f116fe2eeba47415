"""The parser of derivation files, priors and numbers. No text is passed to `eval` or `sympify`.

Commands that only parse a prior or a number do not load the rest of the package.
"""

from derive.parser.prior_builder import parse_number, parse_prior
from derive.parser.source import LocatedError
lazy from derive.parser.assembly import Derivation
lazy from derive.parser.file_reader import parse, parse_file

__all__ = ["Derivation", "LocatedError", "parse", "parse_file", "parse_number", "parse_prior"]
