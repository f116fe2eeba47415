"""The files in models/ and soundness/ hold false claims on purpose: test_examples.py judges them."""

import pytest

from derive.verify import clear_caches, links

collect_ignore = ["models", "soundness"]


@pytest.fixture
def without_prover(monkeypatch):
    """Leave every inequality to the numerical search, which a proof would cut short."""
    monkeypatch.setattr(links, "find_proof", lambda *arguments: None)
    monkeypatch.setattr(links, "explain_missing_proof", lambda *arguments: ())
    clear_caches()
    yield
    clear_caches()
