import pytest


@pytest.fixture
def acme():
    """The 122-byte example file of the Memory Files API."""
    return (
        "# Acme memory\nIntro line.\n\n## Agreed terms\n"
        "- 2026-09-01 — Net 30 payment terms (alice, ISS-12)\n\n## Exceptions\n\n## Notes\n"
    ).encode()
