"""The messages between a worker and its parent, and their serialization."""

import io
import pickle
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cloudpickle

from derive.claims import Claim, Result
from derive.errors import DeriveError
from derive.running.lemmas import collect_lemmas

# Calling the second argument with k moves the deadline to k times the timeout from now.
type Judge = Callable[[Claim, Callable[[float], None]], Result]


@dataclass(frozen=True)
class Workload:
    """Inherited under `fork`. Otherwise it is serialized by cloudpickle, which supports local functions."""

    claims: Sequence[Claim]
    judge: Judge

    def __reduce__(self) -> tuple[Callable[[bytes], Workload], tuple[bytes]]:
        return _load_workload, (cloudpickle.dumps((self.claims, self.judge)),)


class ClaimStarted(NamedTuple):
    """The worker starts to judge. `baseline_bytes` is its resident set size before its first claim."""

    baseline_bytes: int


class DeadlineRequest(NamedTuple):
    """The judge requests `timeout_count` times the timeout, from now."""

    timeout_count: float


class JudgeFailure(NamedTuple):
    """The judge raised an exception."""

    reason: str


type WorkerMessage = ClaimStarted | DeadlineRequest | JudgeFailure | Result


def serialize_result(result: Result, claim: Claim) -> bytes:
    """`result` with references in place of the parts of `claim`, which the parent already has."""
    buffer = io.BytesIO()
    _ResultPickler(buffer, claim).dump(result)
    return buffer.getvalue()


def deserialize_message(data: bytes, claim: Claim) -> WorkerMessage:
    """A message about `claim`. A result refers to the caller's own objects, not to copies."""
    message: WorkerMessage = _MessageUnpickler(data, claim).load()
    return message


def describe_exception(error: BaseException) -> str:
    """The reason of the `undecided` verdict on a claim whose judge raised `error`."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, RecursionError):
        return "it is nested too deeply: Python's recursion limit was reached"
    if isinstance(error, DeriveError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file_name = "/".join(Path(frame.filename).parts[-2:])
    return f"internal error at {file_name}:{frame.lineno}: {type(error).__name__}: {error}"


def _load_workload(data: bytes) -> Workload:
    return Workload(*pickle.loads(data))


def _list_shared_objects(claim: Claim) -> list[object]:
    """`claim`, its correction, its lemmas, and the members of their chains."""
    claims = [claim, *filter(None, [claim.corrected]), *collect_lemmas(claim)]
    statements = (statement for owner in claims for statement in owner.statements)
    return [*claims, *(member for statement in statements for member in getattr(statement, "members", ()))]


class _ResultPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, claim: Claim) -> None:
        super().__init__(file)
        self._indices = {id(shared): index for index, shared in enumerate(_list_shared_objects(claim))}

    def persistent_id(self, value: object) -> int | None:
        return self._indices.get(id(value))


class _MessageUnpickler(pickle.Unpickler):
    def __init__(self, data: bytes, claim: Claim) -> None:
        super().__init__(io.BytesIO(data))
        self._shared_objects = _list_shared_objects(claim)

    def persistent_load(self, index: int) -> object:
        return self._shared_objects[index]
