"""Judges and times the files of tests/verify/inequalities: python tests/benchmarks/prover_examples.py

A claim named wrong-... must be refuted, false-... must not pass, true-... must pass, and any other be proved.
"""

import sys
import time
from pathlib import Path

from derive import check
from derive.parser import parse_file


def has_expected_verdict(result):
    match result.claim.id.split("-")[0]:
        case "wrong":
            return result.verdict == "refuted"
        case "false":
            return not result.passed
        case "true":
            return result.passed
    return result.verdict == "proved"


if __name__ == "__main__":
    unexpected = []
    for path in sorted((Path(__file__).parents[1] / "verify/inequalities").glob("*.derive")):
        start = time.process_time()
        results = [check(claim) for claim in parse_file(path).claims]
        print(f"{path.stem:26} {len(results):3} claims {time.process_time() - start:5.1f} s", flush=True)
        unexpected += [
            f"{path.stem}/{r.claim.id}: {r.verdict}" for r in results if not has_expected_verdict(r)
        ]
    print(*unexpected, f"{len(unexpected)} unexpected verdicts", sep="\n")
    sys.exit(bool(unexpected))
