"""`rlsweep run` on the head of a running Ray cluster, and never on one machine in its place.

    ray submit cluster.yaml sweeps/submit.py -- STUDY [OPTIONS]
    ray job submit --working-dir FOLDER -- python -m sweeps.submit STUDY [OPTIONS]

The options are those of `rlsweep run`. Results go to ~/results/NAME on the head, or to --out, which may be a bucket.
"""

import sys

if __name__ == "__main__" and __spec__ is None and not sys.flags.safe_path:
    del sys.path[0]  # `ray submit` copies this file among the user's own, and none of those must stand in for a library

import argparse
import os
from pathlib import Path

from sweeps.backends.ray.jobs import import_libraries_first


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("study")
    parser.add_argument("--out")
    parser.add_argument("--backend", choices=["ray"])
    for valued in ("--set", "--workers"):  # passed on below; named so that a value is not taken for the study
        parser.add_argument(valued, help=argparse.SUPPRESS)
    given, _ = parser.parse_known_args()
    if os.environ.get("RAY_ADDRESS", "local") in ("", "local"):
        os.environ["RAY_ADDRESS"] = "auto"
    import_libraries_first()
    from sweeps.cli import app
    from sweeps.errors import InputError
    from sweeps.store.placement import folder_for

    file = Path(given.study).expanduser()
    try:
        out = folder_for(file.stem, file.resolve() if file.is_file() else None, given.out)
    except InputError as error:
        parser.error(str(error))
    if isinstance(out, Path):
        print(f"Results go to {(out := out.absolute())} on {os.uname().nodename}.", file=sys.stderr)
    sys.argv = ["rlsweep", "run", *sys.argv[1:], "--backend", "ray", "--out", str(out)]
    app.main()


if __name__ == "__main__":
    main()
