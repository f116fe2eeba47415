"""The input limits of the manuscript reader."""

MAX_MACRO_DEPTH = 100  # expansions inside one another
MAX_DISPLAY_TOKENS = 20_000  # of one display, or of one macro call outside displays, with all expansions
MAX_EXPANDED_TOKENS = 1_000_000  # that macros add to the whole manuscript
MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 1000
MAX_TOTAL_CHARACTERS = 10_000_000  # of all files, each counted as often as it is included
MAX_GROUP_DEPTH = 40  # braces, delimiters, scripts and operators inside one another
