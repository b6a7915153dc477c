"""Arguments and options that several subcommands share."""

from typing import Annotated, Any

import typer

from sweeps.study import document

StudyName = Annotated[str, typer.Argument(metavar="STUDY", help="A TOML file, or the name of a bundled study.")]
ResultsFolder = Annotated[str, typer.Argument(metavar="DIR", help="The folder or URL that `run` or `import` wrote.")]
Out = Annotated[str | None, typer.Option(metavar="DIR", help="A folder, or s3://BUCKET/PATH. Default: results/NAME.")]
Workers = Annotated[int | None, typer.Option(metavar="N", min=1, help="Worker processes. Default: as many as fit.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the study. May be repeated.")
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Also redo runs that ended in error.")]
NoFigures = Annotated[bool, typer.Option("--no-figures", help="Write the report's tables only.")]


def parsed(overrides: list[str] | None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in map(document.parse_override, overrides or ()):
        values.pop(key, None)  # so that it is applied in the place of its last mention
        values[key] = value
    return values
