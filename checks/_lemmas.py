"""The claims of other sections, as lemmas."""

from types import ModuleType

from derive.claims import Claim


def get_lemmas(section: ModuleType, *ids: str) -> list[Claim]:
    """The claims of `section` with these `ids`."""
    claims_by_id: dict[str, Claim] = {claim.id: claim for claim in section.claims}
    return [claims_by_id[claim_id] for claim_id in ids]
