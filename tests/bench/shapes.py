"""How each command grows: awkward pipelines at a size, and at a tenth of it."""

from timing import Command, header, row, side_by_side

ETL = '# ETL\n```yaml\nconnection: "duckdb:w.duckdb"\n```\n'
TEST = "# TESTS\n## t\n```yaml\nmodel: m0\nexpect: [{c0: 0}]\n```\n"


def step(n, sql):
    return f"## m{n}\n```yaml\nload_sql: {sql}\n```\n"


FIRST = step(0, "CREATE TABLE t0 AS SELECT 0 AS c0")


def steps(size, template):
    return [FIRST, *(step(n, template.format(n=n, last=n - 1)) for n in range(1, size))]


def one_file(*parts):
    return {"pipeline.md": "".join([ETL, *parts, TEST])}


def wide(size):
    fields = "".join(
        f"## c{n}\n```yaml\nderived_from: [t0.c0]\n```\n```sql select\n, c0 + {n} AS c{n}\n```\n"
        for n in range(size)
    )
    uses = step(1, "CREATE TABLE t1 AS [[Q]] FROM t0") + step(2, "CREATE TABLE t2 AS FROM t1")
    return one_file(FIRST, uses, "# Q\n", fields)


def rules_and_readers(size):
    rules = (
        f"## r{n}\n```yaml\nquery: SELECT count(*) FROM t0 WHERE c0 < -{n}\n```\n"
        for n in range(size)
    )
    readers = steps(size, "CREATE TABLE t{n} AS FROM t0")[1:]
    return one_file(
        FIRST, ETL.replace("ETL", "QUALITY"), *rules, ETL.replace("ETL", "ELT"), *readers
    )


def added_columns(size):
    """To a table whose other columns are not known."""
    added = steps(size, "ALTER TABLE outside ADD COLUMN c{n} INT; UPDATE outside SET c{n} = u")
    return one_file(*added)


def many_files(size):
    parts = steps(size, "CREATE TABLE t{n} AS SELECT c0 + 1 AS c0 FROM t{last}")
    return {f"definitions/{n:05}.md": ETL + part + TEST * (n == 0) for n, part in enumerate(parts)}


SHAPES = {
    "A chain 2,000 deep": (
        2000,
        lambda size: one_file(
            *steps(size, "CREATE TABLE t{n} AS SELECT c0 + 1 AS c0 FROM t{last}")
        ),
    ),
    "1,000 readers of a table": (
        1000,
        lambda size: one_file(*steps(size, "CREATE TABLE t{n} AS FROM t0")),
    ),
    "1,000 writers of a table": (
        1000,
        lambda size: one_file(*steps(size, "INSERT INTO t0 SELECT max(c0) + {n} FROM t0")),
    ),
    "1,000 rules and 1,000 readers": (1000, rules_and_readers),
    "2,000 columns": (2000, wide),
    "2,000 columns added one by one": (2000, added_columns),
    "1,000 files": (1000, many_files),
}
CALLS = {
    "compile": ["compile"],
    "check": ["check"],
    "test": ["test"],
    "diff": ["diff", "old.json", "plan.json"],
    "lineage": ["lineage", "plan.json", "--format", "openlineage"],
    "graph": ["graph", "plan.json", "--format", "svg"],
    "docs": ["docs", "plan.json", "-o", "docs.html"],
    "show": ["show", "plan.json"],
}


def _commands(workshop, name, files):
    folder = workshop.folder(name)
    # The diff is against a version whose first table differs, which affects all the rest.
    for change, plan in (("SELECT 1 AS c0", "old.json"), ("SELECT 0 AS c0", "plan.json")):
        for path, text in files.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text.replace("SELECT 0 AS c0", change))
        (workshop.compile(folder) / "plan.json").rename(folder / plan)
    calls = {call: [workshop.bin / "etlxc", *arguments] for call, arguments in CALLS.items()}
    calls["API"] = [workshop.bin / "python", "-c", "import etlxc; etlxc.compile_pipeline()"]
    return {call: Command(arguments, folder) for call, arguments in calls.items()}


def time_shapes(workshop):
    header(
        "Seconds at a tenth of the size, and at the size", *(f"`{call}`" for call in CALLS), "API"
    )
    for index, (name, (size, make)) in enumerate(SHAPES.items()):
        small, large = (
            side_by_side(_commands(workshop, f"shape-{index}-{n}", make(n)), 1)
            for n in (size // 10, size)
        )
        row(name, *(f"{small[call].seconds:.1f}, {large[call].seconds:.1f}" for call in small))
