"""MULTI_QUERIES: the items' queries, stacked and saved by one node."""

from collections.abc import Iterable
from dataclasses import replace

from etlxc.diagnostics import Problem, codes
from etlxc.ir.jobs import Generator, Job
from etlxc.ir.scope import Scope, Source, Stack
from etlxc.passes.declare.item import Item, Section
from etlxc.passes.declare.kinds import each_item
from etlxc.passes.declare.steps import RunScript, single_step


def declare(section: Section) -> Iterable[Job]:
    queries = tuple(each_item(section, _query))
    node = section.as_item()
    operator = node.keys.text("union_key").strip() or "UNION"
    stack = {"final_query": Stack(queries, operator)}
    node.scope = replace(node.scope, blocks=(stack, *node.scope.blocks))
    action = RunScript(node.required_script("save_sql"))
    job = node.job("multi_queries", [single_step(node, action, on_error="save_on_err_")])
    if queries:
        yield job
    elif not section.headings:
        label = "this section has no active query"
        node.report.add(codes.NOTHING_TO_RUN, section.heading.span, label)


def _query(item: Item) -> tuple[Source, Scope] | None:
    script = item.required_script("query")
    if item.keys.values.get("connection") == item.section.keys.values.get("connection"):
        item.keys.allow("connection")
    match script.sources:
        case []:
            return None
        case [source] if not isinstance(source, Generator):
            return source, script.scope
    raise Problem(codes.NOT_A_QUERY, script.place, "`query` takes one query")
