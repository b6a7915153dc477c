"""`ray job submit --working-dir` runs everything in a temporary copy of that folder, first on the import path."""

import sys
from pathlib import Path


def import_libraries_first() -> None:
    """Keeps an analysis.py in the current folder from standing in for our package."""
    if (here := Path.cwd()) != Path(__file__).resolve().parents[3]:
        sys.path.sort(key=lambda entry: Path(entry).resolve() == here)
