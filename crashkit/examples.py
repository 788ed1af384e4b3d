"""Where the reproducers are: inside the installed package, or beside it in a checkout."""

from pathlib import Path


def reproducers() -> Path:
    packaged = Path(__file__).parent / "reproducers"
    return packaged if packaged.is_dir() else Path(__file__).parent.parent / "reproducers"
