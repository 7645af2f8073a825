"""Damaged and oversized documents get a diagnostic, never a traceback."""

import random
import re

import pytest

from etlx_plan.storage import parse_plan, to_json
from etlxc import CompileError
from etlxc.diagnostics import limits
from etlxc.diagnostics.render import render
from support import ROOT, etl, item, section

SOURCES = sorted(
    path
    for path in (ROOT / "fixtures").rglob("*")
    if path.suffix in (".md", ".sqlx") and not (path.parent / "stderr.txt").exists()
)
JUNK = [
    *"'\"`[]{}()<>:;,.@$#*&!|-\\\t\n\0\ufeff\u2028é",
    *("```", "[[", "]]", "${", "<<: ", "null", "[]", "{}", "-1", "1e999", "@ENV.", "<file>"),
    *("{YYYY}", " AS ", " FROM ", "SELECT ", "/*", "--", "\n# ", "\n## ", "\n---\n", "true"),
]


def damaged(text, rng):
    for _ in range(rng.randint(1, 3)):
        unit = rng.choice([r"(?s).", r"\w+", r".*\n", r"(?<=: ).*", r"'.*?'"])
        spans = [match.span() for match in re.finditer(unit, text)] or [(0, 0)]
        start, end = rng.choice(spans)
        other = text[slice(*rng.choice(spans))]
        new = rng.choice(["", other, text[start:end] * 2, rng.choice(JUNK), rng.choice(JUNK)])
        text = text[:start] + new + text[end:]
    return text if rng.random() < 0.95 else text[: rng.randrange(len(text) + 1)]


@pytest.mark.parametrize("seed", range(8))
def test_a_damaged_document_gives_a_valid_plan_or_diagnostics(project, seed):
    rng = random.Random(seed)
    outcomes = set()
    for _ in range(60):
        source = rng.choice(SOURCES)
        path = project.write(f"damaged{source.suffix}", damaged(source.read_text("utf-8"), rng))
        try:
            plan = project.compilation(path=path).plan
            assert to_json(parse_plan(to_json(plan))) == to_json(plan)
            outcomes.add("plan")
        except CompileError as error:
            assert "error[E" in render(error.diagnostics, "text")
            outcomes.add("diagnostics")
    assert outcomes == {"plan", "diagnostics"}


def with_yaml(lines):
    return f"# SCRIPTS\n\n## a\n\n```yaml\nscript_sql: SELECT 1\n{lines}\n```\n"


def doubling(count, first):
    blocks = {f"b{n + 1}": f"[[b{n}]] + [[b{n}]]" for n in range(count)}
    return etl(item("a", {"b0": first} | blocks, load_sql=f"SELECT [[b{count}]]"))


OVERSIZED = {
    "aliases": with_yaml(
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    ),
    "alias depth": with_yaml(
        "a0: &a0 [x, y]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2000))
    ),
    "yaml depth": with_yaml("a: " + "[" * 5000 + "]" * 5000),
    "json depth": '# ETL\n\n```json\n{"a": ' + "[" * 5000 + "]" * 5000 + "}\n```\n",
    "quotes": ">" * 5000 + " deep\n",
    "insertions": doubling(40, "1"),
    "inserted text": doubling(12, f"'{'x' * 100_000}'"),
    "chain": etl(item("a", {f"b{n}": f"[[b{n + 1}]]" for n in range(500)}, load_sql="b0")),
    "brackets": etl(a="SELECT " + "(" * 50_000 + "1" + ")" * 50_000),
    "negations": etl(a="SELECT " + "NOT " * 50_000 + "true"),
    "cases": etl(a="SELECT " + "CASE WHEN true THEN " * 5000 + "1" + " END" * 5000),
    "fields": etl(a="[[Q]]")
    + section(
        "Q",
        item("f0", {"select": "1 AS f0"}),
        *(item(f"f{n + 1}", {"select": f"@f{n} + @f{n} AS f{n + 1}"}) for n in range(40)),
    ),
}


@pytest.mark.parametrize("name", OVERSIZED)
def test_input_past_a_limit_is_refused(project, name):
    assert project.codes(OVERSIZED[name]) == ["E003"]


def test_a_huge_file_is_refused_unread(project):
    with project.write("pipeline.md", "").open("ab") as file:
        file.truncate(limits.SOURCE_BYTES + 1)
    assert project.codes() == ["E003"]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT " + "abs(" * 150 + "1" + ")" * 150,
        "FROM " + "(FROM " * 150 + "range(1)" + ")" * 150,
        "SELECT " + " + ".join(["1"] * 5000),
        " UNION ALL ".join(["SELECT 1"] * 5000),
    ],
    ids=["calls", "subqueries", "terms", "unions"],
)
def test_large_but_real_sql_compiles(project, query):
    assert project.codes(etl(a=f"CREATE TABLE t AS {query}")) == []
