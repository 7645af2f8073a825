from pathlib import Path

import click

from etlxc.cli._shared import WrongCall

_STARTER = Path(__file__).parent.parent / "starter" / "pipeline.md"
_IGNORED = "*.duckdb\n*.duckdb.wal\n.env\n.etlx/\nout/\n"


@click.command("init")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
def command(folder: Path) -> None:
    """Start a small working project. It overwrites nothing."""
    pipeline, ignore = folder / "pipeline.md", folder / ".gitignore"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with pipeline.open("xb") as file:
            file.write(_STARTER.read_bytes())
        if not ignore.exists():
            ignore.write_text(_IGNORED, encoding="utf-8")
    except OSError as error:
        raise WrongCall(f"cannot create {error.filename}: {error.strerror}") from error
    enter = "" if folder == Path() else f"cd {folder} && "
    click.echo(f"Wrote {pipeline}. Next:", err=True)
    click.echo(f"  {enter}etlxc run", err=True)
