"""The `etlx-exec` command. `etlxc run` shares its options and its output."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from etlx_exec.errors import UsageError

if TYPE_CHECKING:
    from etlx_exec.api import PlanSource

Command = TypeVar("Command", bound=Callable[..., None])

# The commands that only read data take these three too.
DIRECTORY_OPTION = click.option(
    "-C", "directory", metavar="DIR", default=".", help="Work in this folder."
)
DATE_OPTION = click.option(
    "--date", metavar="D", help="The run date, YYYY-MM-DD. Default: yesterday."
)
LOCK_WAIT_OPTION = click.option(
    "--lock-wait",
    metavar="SECONDS",
    type=click.FloatRange(0),
    help="How long to wait for a database that another process holds. Default: 15.",
)
ENV_OPTION = click.option(
    "--env", metavar="NAME", help="Work in this private environment, and change no real data."
)
_RUN_OPTIONS = (
    DIRECTORY_OPTION,
    ENV_OPTION,
    DATE_OPTION,
    click.option("--from", "date_from", metavar="D", help="The first date of a range."),
    click.option("--to", "date_to", metavar="D", help="The last date of a range."),
    click.option(
        "--every", type=click.Choice(["day", "month"]), help="A range's step. Default: day."
    ),
    click.option(
        "--only", metavar="A,B", multiple=True, help="Run these: NAME, stg_*, tag:NAME, +X, X+2."
    ),
    click.option("--skip", metavar="A,B", multiple=True, help="Leave these out."),
    click.option("--steps", metavar="A,B", multiple=True, help="Run only steps of these names."),
    click.option(
        "--start-at", metavar="ID=STEP", multiple=True, help="Leave out a node's earlier steps."
    ),
    click.option("--file", metavar="F", help="The file for the one selected item that takes one."),
    click.option("--changed-since", metavar="OLD", help="Run what a change from OLD affects."),
    click.option("--full-refresh", is_flag=True, help="Rebuild incremental tables."),
    click.option("--clean", is_flag=True, help="Remove the items' rows. Needs --only or --all."),
    click.option("--drop", is_flag=True, help="Drop the items' tables. Needs --only or --all."),
    click.option("--rows", is_flag=True, help="Count the items' rows."),
    click.option(
        "--all", "all_items", is_flag=True, help="Let --clean or --drop act on every item."
    ),
    click.option("--dry-run", is_flag=True, help="Print what would run, and touch nothing."),
    click.option("--resume", is_flag=True, help="Continue the last run or range."),
    click.option(
        "--assume-done", metavar="A,B", multiple=True, help="When asked: leave these as they are."
    ),
    click.option(
        "--repeat", metavar="A,B", multiple=True, help="When asked: run these all the same."
    ),
    click.option("--json", "as_json", is_flag=True, help="Print events as JSON, one a line."),
    click.option(
        "--history",
        metavar="[A,B]",
        is_flag=False,
        flag_value="",
        default=None,
        help="List earlier runs, or show these (ids, or `last`).",
    ),
    click.option("--limit", metavar="N", type=click.IntRange(1), default=50, help="Runs to list."),
    click.option(
        "--jobs",
        metavar="N",
        type=click.IntRange(1),
        help="How many steps may run at a time.",
    ),
    click.option(
        "--cluster", metavar="ADDRESS", help="Run the steps on this Dask scheduler's workers."
    ),
    click.option("--threads", metavar="N", type=click.IntRange(1, 4096), help="DuckDB's threads."),
    click.option("--memory-limit", metavar="SIZE", help="DuckDB's memory limit, such as 4GB."),
    LOCK_WAIT_OPTION,
)


def run_options(command: Command) -> Command:
    """The options of a command that runs a plan. Pass them on to `run_and_exit`."""
    for option in reversed(_RUN_OPTIONS):
        command = option(command)
    return command


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.argument("plan", required=False)
@click.option("--stale", is_flag=True, help="Skip what is up to date.")
@run_options
@click.version_option(package_name="etlxc")
def main(plan: str | None, **options: Any) -> None:
    """Run a compiled PLAN on DuckDB, one step at a time. A PLAN of - is standard input.

    Exit status: 0 done; 1 a node failed, or the run was interrupted; 2 the call or the plan is
    wrong, and nothing ran.
    """
    run_and_exit(plan, **options)


def run_and_exit(
    plan: "PlanSource | None", as_json: bool, history: str | None, limit: int, **options: Any
) -> NoReturn:
    """Run a plan and report on it. `--history` needs no plan."""
    try:
        if history is not None and options["env"] is not None:
            raise UsageError("an environment keeps no history")
        if history is not None:
            _show_history(Path(options["directory"]), history, limit, as_json)
            sys.exit(0)
        if plan is None:
            raise click.UsageError("Missing argument 'PLAN'.")
        sys.exit(_run(plan, as_json, {k: v for k, v in options.items() if v is not None}))
    except UsageError as error:
        click.echo(f"error: {error}", err=True)
        if as_json and history is None:
            _print_refusal(error)
        sys.exit(2)


def _print_refusal(error: UsageError) -> None:
    from etlx_exec.reporting.terminal import print_json
    from etlx_exec.scheduling.run import timestamp
    from etlx_plan.events import Refusal

    print_json(
        Refusal(
            run_id="",
            at=timestamp(),
            cause=error.cause,
            message=str(error),
            variables=error.variables,
            questions=error.questions,
        )
    )


def _run(plan: "PlanSource", as_json: bool, options: dict[str, Any]) -> int:
    # A Ctrl-C that the run does not catch, such as a second one, ends the process at once.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports and the plan make many objects and little garbage.
    gc.set_threshold(200_000)
    from etlx_exec.api import run_plan
    from etlx_exec.reporting import terminal
    from etlx_exec.scheduling.run import Listener
    from etlx_plan.events import Event

    is_terminal = sys.stderr.isatty()
    colour = is_terminal and not os.environ.get("NO_COLOR")
    is_private = "env" in options
    progress = terminal.Report(sys.stderr, colour=colour, hints=not (options["rows"] or is_private))
    listeners: list[Listener] = [] if options["dry_run"] else [progress.event]
    if as_json:
        listeners.append(terminal.print_json)
    elif options["dry_run"]:
        listeners.append(terminal.print_listing)
    elif options["rows"]:
        listeners.append(terminal.print_rows)
    elif options["clean"] or options["drop"]:
        listeners.append(terminal.print_changes)

    def on_event(event: Event) -> None:
        for listener in listeners:
            listener(event)

    on_progress = progress.progress if is_terminal else None
    result = run_plan(plan, on_event=on_event, on_progress=on_progress, **options)
    for line in result.held_back:
        progress.line(f"held back: {line}")
    gc.freeze()  # or Python would search all of them for cycles on its way out
    return result.exit_status


def _show_history(directory: Path, run: str, limit: int, as_json: bool) -> None:
    from etlx_exec.reporting import terminal
    from etlx_exec.state.history import list_runs, run_events

    if not directory.is_dir():
        raise UsageError(f"the working folder {directory} does not exist")
    if run:
        show = terminal.print_json if as_json else terminal.Report(sys.stdout, hints=False).event
        for name in run.split(","):
            for event in run_events(directory, name):
                show(event)
        return
    runs = list_runs(directory, limit)
    for summary in runs:
        (terminal.print_json if as_json else terminal.print_run)(summary)
    if not runs:
        click.echo("There has been no run in this folder.", err=True)
