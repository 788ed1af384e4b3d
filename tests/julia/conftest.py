import os

import pytest

from support import julia_of


@pytest.fixture
def julia(monkeypatch):
    """Puts Julia 1.10 first on the path, as a user has theirs."""
    found = julia_of("julia-1.10.4")
    monkeypatch.setenv("PATH", str(found.parent), prepend=os.pathsep)
    return found
