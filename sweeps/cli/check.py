"""`rlsweep check`."""

from typing import Annotated

import typer

from sweeps.errors import InputError


def check(
    name: Annotated[str, typer.Argument(metavar="FILE.py:NAME", help="An environment or an agent.")],
    env: Annotated[str | None, typer.Option(metavar="NAME", help="The environment on which to try an agent.")] = None,
) -> None:
    """Test that your environment or agent works and compiles."""
    from rlcore import Agent, Environment
    from rlcore.native.calls import CompiledCodeError, CompileError
    from rlcore.tasks import MisfitError
    from rlcore.training.conformance import ContractError
    from sweeps.code.cache import use_disk_cache
    from sweeps.code.references import users_traceback
    from sweeps.trainers import checking

    use_disk_cache()
    part, chosen = checking.load(name), checking.load(env) if env else None
    if not (chosen is None or (isinstance(chosen, Environment) and isinstance(part, Agent))):
        raise InputError("--env names an environment on which to try an agent")
    try:
        for passed in checking.passed_checks(part, chosen):
            print(f"ok: {passed}", flush=True)
    except Exception as error:
        known = isinstance(error, ContractError | MisfitError | CompileError | CompiledCodeError)
        print(f"{name} fails: {error if known else users_traceback(error)}")
        raise typer.Exit(1) from None
    print(f"{name} keeps the contract.")
