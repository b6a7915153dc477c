"""The report's one page, and its figures as files."""

from html import escape

from analysis.design import Design
from analysis.summary import sentences
from analysis.tables import Tables


def files(design: Design, tables: Tables) -> dict[str, bytes]:
    return {"index.html": "".join(f"<p>{escape(line)}</p>" for line in sentences(design, tables)).encode()}
