"""Recovery from an error in one statement, for a front end that reports the other statements all the same."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from derive.parser.source import LocatedError, Location, get_span
from derive.parser.symbol_table import SymbolEntry

type ErrorHandler = Callable[[int, LocatedError], None]

# Without one of these, each other statement either keeps its meaning or fails too.
_DROPPABLE_STATEMENTS = ("check", "show", "let", "hamiltonian")


class ErrorRecovery:
    """Passes errors to `on_error`, with an offset inside their statement. With no handler, they propagate."""

    def __init__(self, on_error: ErrorHandler | None = None) -> None:
        self.on_error = on_error
        self.dropped_keywords: set[str] = set()

    @contextmanager
    def guard_statement(
        self, keyword: str, location: Location, defined: SymbolEntry | None = None
    ) -> Iterator[None]:
        """Ends the block at a `LocatedError`, if the statement that starts with `keyword` can be dropped.

        `defined` is the abbreviation that the statement defines.
        """
        try:
            yield
        except LocatedError as error:
            if self.on_error is None or keyword not in _DROPPABLE_STATEMENTS:
                raise
            self.dropped_keywords.add(str(keyword))
            if defined is not None:
                defined.is_unreadable = True
            self.on_error(get_span(location)[0], error)
