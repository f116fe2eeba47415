"""The dependencies between claims, as the scheduler needs them."""

from collections.abc import Sequence

from derive.claims import Claim
from derive.output.results.result_index import ResultIndex


def collect_lemmas(claim: Claim) -> list[Claim]:
    """The direct and indirect lemmas of `claim` and of its correction, each after its own lemmas."""
    owners = [claim, *filter(None, [claim.corrected])]
    return list({id(lemma): lemma for owner in owners for lemma in owner.list_dependencies()}.values())


def find_missing_lemmas(claims: Sequence[Claim]) -> list[Claim]:
    """The lemmas of `claims` that are not among them, as after `--only`, each after its own lemmas."""
    lemmas = {id(lemma): lemma for claim in claims for lemma in collect_lemmas(claim)}
    if not lemmas:
        return []
    get_key = ResultIndex().get_key
    present = {get_key(owner) for claim in claims for owner in (claim, claim.corrected) if owner}
    missing = {get_key(lemma): lemma for lemma in lemmas.values()}
    return [lemma for key, lemma in missing.items() if key not in present]


def group_by_lemmas(claims: Sequence[Claim], max_size: int) -> list[list[int]]:
    """Partition the indices of `claims` into batches, so that one worker judges a lemma and its users.

    A process caches its lemmas, so a batch, which starts with them, judges each once. Batches are
    merged only up to `max_size` claims: past that, judging a lemma again costs less than idle workers.
    """
    if not any(claim.lemmas or (claim.corrected and claim.corrected.lemmas) for claim in claims):
        return [[index] for index in range(len(claims))]
    get_key = ResultIndex().get_key
    batch_by_index: list[list[int]] = []
    last_user: dict[Claim, int] = {}
    for index, claim in enumerate(claims):
        batch_by_index.append(batch := [index])
        for related in [claim.corrected or claim, *collect_lemmas(claim)]:
            key = get_key(related)
            other = batch_by_index[last_user.get(key, index)]
            if other is not batch and len(other) + len(batch) <= max_size:
                batch += other
                for member in other:
                    batch_by_index[member] = batch
            last_user[key] = index
    lemma_counts = [len(collect_lemmas(claim)) for claim in claims]  # a lemma has fewer than its users
    batches = {id(batch): batch for batch in batch_by_index}.values()
    return [sorted(batch, key=lambda k: (lemma_counts[k], k)) for batch in sorted(batches, key=min)]
