"""Selecting claims by id."""

from collections.abc import Iterable, Sequence
lazy from difflib import get_close_matches

from derive.errors import InputError
lazy from derive.claims import Claim

_MAX_SUGGESTIONS = 3


def select(claims: Sequence[Claim], prefixes: Iterable[str]) -> list[Claim]:
    """The claims with an id that starts with one of `prefixes`, or all of them if `prefixes` is empty."""
    prefixes = (prefixes,) if isinstance(prefixes, str) else tuple(prefixes)
    ids = collect_ids(claims)
    for prefix in prefixes:
        if not any(claim_id.startswith(prefix) for claim_id in ids):
            raise InputError(f"no claim's id starts with {prefix!r}{format_suggestions(prefix, ids)}")
    return [
        claim
        for claim in claims
        if not prefixes or any(claim_id.startswith(prefixes) for claim_id in claim.ids)
    ]


def find_claims(claims: Sequence[Claim], claim_id: str) -> list[Claim]:
    """The claims that have exactly `claim_id`. There are several if different files use that id."""
    if matches := [claim for claim in claims if claim_id in claim.ids]:
        return matches
    raise InputError(f"no claim has the id {claim_id!r}{format_suggestions(claim_id, collect_ids(claims))}")


def format_suggestions(query: str, names: Sequence[str]) -> str:
    """The suffix of an error message, with the `names` that contain `query` or resemble it."""
    matches = [name for name in names if query.casefold() in name.casefold()]
    matches = matches or get_close_matches(query, names)
    return f"; did you mean {' or '.join(matches[:_MAX_SUGGESTIONS])}?" if matches else ""


def collect_ids(claims: Sequence[Claim]) -> list[str]:
    """The distinct ids of `claims`, in order, `also` ids included."""
    return list(dict.fromkeys(claim_id for claim in claims for claim_id in claim.ids))
