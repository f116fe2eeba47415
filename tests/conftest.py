import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These hold false claims on purpose; tests compare each verdict with the name of its claim.
collect_ignore_glob = ["*.derive", "*.tex"]


@pytest.fixture(scope="session")
def judged():
    """The result of a claim of the paper, with its steps; each is judged once."""
    from derive import check

    results = {}

    def result(claim):
        if claim.id not in results:
            results[claim.id] = check(claim, steps=True)
        return results[claim.id]

    return result


@pytest.fixture(scope="session")
def paper_results(judged):
    from derive.running import load

    return [judged(claim) for claim in load()]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "judged" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.xdist_group("paper"))
