"""Dataform's own compiler is the oracle for the project in `shop/`."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from etlx_plan.operations import Write
from etlx_plan.statement import Sql
from support import ROOT, Project

MODULES = ROOT / "build/dataform/node_modules"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    root = tmp_path_factory.mktemp("dataform") / "shop"
    shutil.copytree(Path(__file__).with_name("shop"), root)
    project = Project(root)
    project.write("node_modules/sql-helpers/package.json", '{"main": "lib/text"}')
    project.write("node_modules/sql-helpers/lib/text.js", 'exports.quoted = (text) => `"${text}"`')
    return project


def local_table(target):
    """As the manual maps a name. With `projectSuffix`, no built table is in the default project."""
    prefix = "" if target["database"] == "shop-data" else f"{target['database']}."
    return f"{prefix}{target['schema']}.{target['name']}"


def words(*texts):
    """Statements may be joined or apart, so a semicolon does not count."""
    return " ".join(texts).replace(";", " ").split()


def as_dataform_sees(graph):
    inline = {
        local_table(each["target"]): local_table(each["parentAction"])
        for each in graph["assertions"]
        if "parentAction" in each
    }
    declared = {local_table(each["target"]) for each in graph["declarations"]}
    actions = {}
    for group in ("tables", "operations", "assertions"):
        for each in graph[group]:
            table = local_table(each["target"])
            if table in inline or each.get("disabled"):
                continue
            needs = {local_table(target) for target in each.get("dependencyTargets", ())}
            sql = [*each.get("preOps", ()), each.get("query", ""), *each.get("postOps", ())]
            sql += *each.get("queries", ()), *each.get("incrementalPreOps", ())
            sql += each.get("incrementalQuery", ""), *each.get("incrementalPostOps", ())
            actions[table] = {
                "type": each.get("type", group),
                "needs": {inline.get(name, name) for name in needs - declared},
                "sql": words(*sql),
            }
    return actions


def as_we_see(compilation):
    """From the plan. Only the name of an operation, which builds no table, is not in it."""
    jobs = {job.id: job for job in compilation.analysis.pipeline.jobs}
    targets = {id: next(job.scripts()).scope.code.target for id, job in jobs.items()}
    tables = {id: f"{target.schema}.{target.name}" for id, target in targets.items()}
    actions = {}
    for node in compilation.plan.nodes:
        kind = {"assertion": "assertions"}.get(node.kind, node.kind)
        operations = [op for step in node.steps for op in step.main.operations]
        for write in [op for op in operations if isinstance(op, Write)]:
            assert f"{write.schema}.{write.name}" == tables[node.id]
            kind = "incremental" if write.incremental else write.relation
            forms = filter(None, (write.full, write.incremental))
            operations = [op for form in forms for op in (*form.before, form.query, *form.after)]
        actions[tables[node.id]] = {
            "type": kind,
            "needs": {tables[needed] for needed in node.needs},
            "sql": words(*(line for op in operations if type(op) is Sql for line in op.written)),
        }
    return actions


@pytest.mark.extra
def test_both_compilers_give_the_same_actions(shop):
    if not (MODULES.exists() and shutil.which("node")):
        pytest.skip("Dataform is not installed: run `make dataform`")
    shutil.copytree(MODULES / "@dataform/core", shop.root / "node_modules/@dataform/core")
    command = [MODULES / ".bin/dataform", "compile", "--json", "--timeout", "4m"]
    graph = json.loads(subprocess.run(command, cwd=shop.root, capture_output=True).stdout)
    assert graph["graphErrors"] == {}
    theirs = as_dataform_sees(graph)
    assert len(theirs) == 11
    assert as_we_see(shop.compilation()) == theirs


def test_the_project_runs_on_local_data_and_passes_its_tests(shop):
    listed = shop.command("etlxc", "sources", "--write")
    assert listed.returncode == 0, listed.stderr
    assert "unbound: public-data.geo.towns" in listed.stderr
    skeleton = (shop.root / "local_sources.md").read_text()
    shop.write("local_sources.md", skeleton.replace("# file", "file", 2))
    shop.write("data/towns.csv", "name\nAlby\n")
    shop.write(
        "data/orders.csv", "id,day,region,amount\n1,2024-05-01,north,5\n2,2024-05-01,south,7"
    )
    assert shop.codes() == []
    shop.compile()
    for _ in range(2):
        assert shop.run().exit_status == 0
    tables = '"shop-data_test.marts_dev".ann_orders_south, "reports_test.totals_dev".ann_daily'
    assert shop.query(f"SELECT gross, amount FROM {tables}", "warehouse.duckdb") == [(21, 12)]
    tested = shop.command("etlxc", "test")
    assert tested.returncode == 0, tested.stdout + tested.stderr
