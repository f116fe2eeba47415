"""The front end for LaTeX manuscripts. TeX is never run.

Each display is translated to the language of derivation files, so both front ends have one parser:

    tokens, macros, expansion, scanner    files -> comments and displays, with macros expanded
    layout, atoms, splitting              a display's tokens -> trees of atoms -> chains of relations
    translator, translation and helpers   atoms -> text in the language of derivation files
    displays, model, manuscript           that text and the comments' statements -> claims
"""

from derive.parser.latex.manuscript import Manuscript, parse_manuscript, read_manuscript

__all__ = ["Manuscript", "parse_manuscript", "read_manuscript"]
