"""rlsweep beside its peers, through the command line: python -m benchmarks [ROW...] [--rounds 3]"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.rows import ROWS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
options = parser.parse_args()
if unknown := set(options.rows) - set(ROWS):
    parser.error(f"there is no row {unknown.pop()}")
for name in options.rows or ROWS:
    print(name, flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for line in ROWS[name](Path(scratch), options.rounds):
            print(f"  {line}", flush=True)
