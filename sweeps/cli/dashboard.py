"""`rlsweep dashboard`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from sweeps.cli.options import ResultsFolder
from sweeps.driver.progress import log_to_stderr
from sweeps.errors import InputError

Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="On 127.0.0.1; 0 takes any that is free.")]


def dashboard(folder: ResultsFolder, port: Port = 8080) -> None:
    """Show a folder's cells in Optuna's dashboard, also in mid-sweep."""
    from tempfile import TemporaryDirectory
    from wsgiref.simple_server import make_server

    from sweeps.journal.server import HOST, Dashboard, Server, Silent
    from sweeps.store.folder import Folder

    with TemporaryDirectory(prefix="rlsweep-") as scratch:
        application = Dashboard(Folder(folder, log_to_stderr), Path(scratch))
        try:
            server = make_server(HOST, port, application, Server, Silent)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
        with server, suppress(KeyboardInterrupt):
            print(f"Dashboard: http://{HOST}:{server.server_port}/ (Ctrl-C ends it)", flush=True)
            server.serve_forever()
