"""Boils Numba's page of nested errors down to the user's line, the reason, and what to do about it."""

import linecache
import re

LIBRARY_FOLDERS = re.compile(r"(^|[/\\])(rlcore|numba)[/\\]")
NOISE = (
    "Failed in nopython",
    "During:",
    "raised from",
    "File ",
    "Rejected as",
    "With argument",
    "Overload ",
    "- Of which",
)
REMEDIES = {
    "NRT": "Compiled code cannot create lists, dicts, arrays or text. Use tuples, or build them once in `prepare`.",
    "random": "Draw random numbers with rlcore.uniform(key, index) or rlcore.choice(key, index, options).",
    "unify": "Each variable, and each place in what a function returns, must keep one type: write 0.0 for a float.",
    "cut to fit": "Declare that field of the state as a float.",
    "": "Use only numbers, tuples, NamedTuples, `math` and other plain functions; do the rest once, in `prepare`.",
}


def explain(message: str) -> str:
    message = re.sub(r"\x1b\[[0-9;]*m", "", message)
    innermost = message.rpartition("Failed in nopython mode pipeline")[2].partition("\n")[2] or message
    lines = [line.strip() for line in innermost.splitlines()]
    reason = " ".join(
        [line for line in lines if line and not line.startswith(NOISE)][: 2 if "found for" in innermost else 1]
    )
    places = re.findall(r'File "([^"]+)", line (\d+)', message)
    file, number = next((place for place in places if not LIBRARY_FOLDERS.search(place[0])), ("", "0"))
    source = linecache.getline(file, int(number)).strip()
    remedy = next(text for sign, text in REMEDIES.items() if sign in f"{reason} {source}")
    place = f" {file}, line {number}:\n    {source}" if file else " the code:"
    return f"cannot compile{place}\n{reason}\n{remedy}"
