"""docs/tuning.md quotes the constants of derive.verify.tuning."""

import re
from pathlib import Path

from derive.verify import tuning


def test_documented_values_match_constants():
    page = (Path(__file__).parents[2] / "docs/tuning.md").read_text(encoding="utf-8")
    documented = {
        name: float(value) for name, value in re.findall(r"^\| `(\w+)` \| (\S+) \|", page, re.MULTILINE)
    }
    assert documented == {name: getattr(tuning, name) for name in documented} != {}
