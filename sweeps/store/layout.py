"""The names in a results folder. docs/store.md describes them."""

MARKER, PLAN, STUDY, JOURNAL = "rlsweep.json", "plan.parquet", "resolved.toml", "optuna.log"
RUNS, ARTIFACTS, REPORT, REPLAYS = "runs", "artifacts", "report", "replays"
LEDGER = f"{RUNS}/_shards.txt"  # Parquet readers skip names that start with _

# These patterns say what travels to and from a bucket. A file may rest on those of earlier patterns.
_RUN = f"{ARTIFACTS}/{'[0-9a-f]' * 16}-*"
_KEPT = "resolved-edited-*.toml", "plan-2*.parquet"
EVERYTHING = MARKER, *_KEPT, STUDY, PLAN, f"{_RUN}/*", f"{RUNS}/*.parquet*", LEDGER, f"{REPORT}/*", f"{REPLAYS}/*"
RECORD, LIVE_CURVES = (PLAN, f"{RUNS}/*.parquet", LEDGER), f"{_RUN}/reports.jsonl"  # which readers need
