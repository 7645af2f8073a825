import gc
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import click

from etlxc.cli._compiling import compile_in_child, is_project, open_plan
from etlxc.cli._shared import output_to, source_options

if TYPE_CHECKING:
    from etlxc.compiler import Compilation
    from etlxc.views.docs.documented import Documented


@click.command("docs")
@click.argument("source", metavar="[PATH|PLAN]", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="Where to write the page.")
@click.option("--title", help="The page's title, in place of the front matter's.")
@source_options
def command(source: str | None, output: str, title: str | None, **options: Any) -> None:
    """Write one HTML page with the dictionary, owners, rules, SQL and lineage.

    Given a project, and not a plan, the page also has the prose and each column's type.
    """
    from etlxc.views.docs.documented import Documented

    gc.disable()
    if source is None or is_project(source):
        documented = compile_in_child(source, document, Documented, **options)
    else:
        documented = Documented(open_plan(source, **options))
    from etlxc.views.docs.page import page

    html = page(documented, title)
    with output_to(output) as stream:
        stream.write(html.encode())


def document(compilation: "Compilation") -> "Documented":
    """Runs in the sandbox. A statement that `check` refuses only leaves its types unknown."""
    from etlxc.binding.check import check_pipeline
    from etlxc.cache.workers import usable_cores
    from etlxc.views.docs.documented import Documented
    from etlxc.views.docs.prose import passages_of
    from etlxc.views.docs.reuse import PROSE

    with records.in_later_use(PROSE) if (records := compilation.records) else nullcontext():
        passages = passages_of(compilation)
    types = check_pipeline(compilation, processes=usable_cores()).types
    return Documented(compilation.plan, passages, types)
