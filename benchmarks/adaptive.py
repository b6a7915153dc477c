"""An adaptive map against a fixed grid of 256 seeds, on bundled studies: python -m benchmarks.adaptive [STUDY...]"""

import argparse
import tempfile
from pathlib import Path

import sweeps

FIXED = {"seeds": 256}
ADAPTIVE = {"seeds": 512, "search.adaptive": True}


def compare(study: str, folder: Path, workers: int | None) -> str:
    """The two share a folder, so a run that both need is trained once."""
    fixed, adaptive = (
        sweeps.run(study, folder, workers=workers, overrides=keys, figures=False, quiet=True).cells
        for keys in (FIXED, ADAPTIVE)
    )
    by_fixed, by_adaptive = (cells["verdict"] != "undecided" for cells in (fixed, adaptive))
    opposed = (by_fixed & by_adaptive & (fixed["verdict"] != adaptive["verdict"])).sum()
    all_runs, runs = fixed["runs"].sum(), adaptive["runs"].sum()
    return (
        f"{study}, {len(fixed)} cells: fixed decides {by_fixed.sum()} with {all_runs:,} runs, "
        f"adaptive {by_adaptive.sum()} with {runs:,} ({runs / all_runs:.1%}); {opposed} verdicts are opposed."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=["demo", "jeep-region", "cliff"], metavar="STUDY")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, help="keeps the runs here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for study in options.studies:
            print(compare(study, (options.out or Path(scratch)) / study, options.workers), flush=True)


if __name__ == "__main__":
    main()
