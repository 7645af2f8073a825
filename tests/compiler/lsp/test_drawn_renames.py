"""After any rename that is not refused, DuckDB gives the same rows.

The names come from a small pool, so that a new name often meets an old one.
"""

import json
import re
import shutil
from collections import Counter

import duckdb
import pytest
from hypothesis import given, note
from hypothesis import strategies as st

from support import examples, item, section

pytestmark = pytest.mark.extra
NAMES = ["k", "v", "w", "größe"]
FIRST = "SELECT range % 3 AS k, range * 2 + 1 AS v, 7 - range AS w FROM range(5)"
# A query and its columns. `a` and `b` are columns of the table `T`, `c` is one of `U`,
# `s` is in both, and `n` is any name. A star in the columns is those of `T`.
SHAPES = [
    ("SELECT * FROM {T} WHERE {a} > 0", "*"),
    ("SELECT {a}, {b} FROM {T} ORDER BY {a} DESC, {b} LIMIT 3", "a b"),
    ('SELECT "{a}", x."{b}" AS {n} FROM {T} AS x', "a n"),
    ("SELECT {t}.{a}, {t}.{b} + 1 AS {b} FROM {T} ORDER BY {b}, 1 LIMIT 4", "a b"),
    ("SELECT {a} AS {b}, {b} AS {a} FROM {T} WHERE {a} <> 1", "b a"),
    ("SELECT {a}, sum({b}) AS {n} FROM {T} GROUP BY {a} HAVING {n} > 1", "a n"),
    ("SELECT {s}, x.{a} * y.{c} AS {n} FROM {T} x JOIN {U} y USING ({s})", "s n"),
    ("SELECT {s}, count(y.{c}) AS {n} FROM {T} x LEFT JOIN {U} y USING ({s}) GROUP BY ALL", "s n"),
    ("SELECT {s}, x.{a} AS {n} FROM {T} x FULL JOIN {U} y USING ({s})", "s n"),
    ("SELECT x.{s}, y.{s} AS {n} FROM {T} x ASOF JOIN {U} y USING ({s})", "s n"),
    ("SELECT x.* FROM {T} x SEMI JOIN {U} y ON x.{a} = y.{c}", "*"),
    ("WITH q AS (SELECT {a}, {b} * 2 AS {n} FROM {T}) SELECT {n}, {a} FROM q", "n a"),
    ("SELECT {a}, {b} FROM {T} UNION ALL SELECT {c}, {c} FROM {U}", "a b"),
    ("SELECT {s}, 1 AS {n} FROM {T} UNION ALL BY NAME SELECT 2 AS {n}, {s} FROM {U}", "s n"),
    ("SELECT {a}, (SELECT count(*) FROM {U} WHERE {c} < x.{b}) AS {n} FROM {T} x", "a n"),
    ("SELECT {a}, {b} FROM {T} x WHERE EXISTS (FROM {U} y WHERE {a} = {c} + 1)", "a b"),
    ("SELECT * REPLACE ({a} + {b} AS {a}) FROM {T}", "*"),
    ("SELECT {a} AS {n}, {b} FROM (SELECT * EXCLUDE ({a}), {b} AS {a} FROM {T})", "n b"),
    ("SELECT {n}, {b} FROM (SELECT {a}, {b} FROM {T}) z({n})", "n b"),
    ("SELECT {a}, list_sum(list_transform([1, 2], lambda {n}: {n} + {b})) AS {b} FROM {T}", "a b"),
    ("SELECT {a}, rank() OVER (ORDER BY {b}) AS {n} FROM {T} QUALIFY {n} < 4", "a n"),
]


@st.composite
def queries(draw, tables, is_managed):
    t, u = (draw(st.sampled_from(sorted(tables))) for _ in "tu")
    a, b = draw(st.permutations(tables[t]))[:2]
    shared = [name for name in tables[t] if name in tables[u]]
    query, columns = draw(st.sampled_from([s for s in SHAPES if shared or "{s}" not in s[0]]))
    names = {"a": a, "b": b, "c": draw(st.sampled_from(tables[u])), "t": t}
    names["s"] = draw(st.sampled_from(shared or NAMES))
    taken = [names[each] for each in columns.split() if each in "abs"]
    names["n"] = draw(st.sampled_from([name for name in NAMES if name not in taken]))
    spelling = draw(st.sampled_from(['${ref("%s")}', "%s", "main.%s"][not is_managed :]))
    given = tables[t] if columns == "*" else [names[each] for each in columns.split()]
    return query.format(**names, T=spelling % t, U=spelling % u), given


@st.composite
def projects(draw):
    """Its files, and the columns of each table."""
    files, tables = {}, {}
    for name in ["t0", "t1", "t2", "t3"]:
        form = draw(st.sampled_from(["model", "sqlx", "querydoc", "steps"]))
        is_managed = form != "steps"
        query, columns = draw(queries(tables, is_managed)) if tables else (FIRST, ["k", "v", "w"])
        checks = {"row_conditions": [f"coalesce({columns[0]}, 0) > -99"]}
        keys = {
            "materialize": draw(st.sampled_from(["table", "view", "incremental"])),
            "assertions": checks,
        }
        keys["columns"] = {columns[1]: "Described"}
        if form == "sqlx":
            keys["type"] = keys.pop("materialize")
            files[f"{name}.sqlx"] = f"config {json.dumps(keys, ensure_ascii=False)}\n{query}\n"
        elif form == "steps":
            own = item(name, {"q": f"CREATE OR REPLACE TABLE <table> AS {query}"}, load_sql="q")
            files[f"{name}.md"] = section(
                name.upper() + "s", own, runs_as="ETL", connection="duckdb:warehouse.duckdb"
            )
        else:
            document = form == "querydoc"
            own = item(
                name,
                {} if document else {"q": query},
                query=f"Q{name}" if document else "q",
                **keys,
            )
            fields = [
                item(c, {"select": c} | ({"from": f"({query})"} if c == columns[0] else {}))
                for c in columns
            ]
            text = (
                section(name.upper() + "s", own, runs_as="ETL")
                + section(f"Q{name}", *fields) * document
            )
            files[f"{name}.md"] = text.replace(r"gr\u00f6\u00dfe", "größe")
        tables[name] = columns
    return files, tables


def run(project):
    """The names of the columns, and the rows, of each table."""
    (project.root / "warehouse.duckdb").unlink(missing_ok=True)
    project.compile()
    assert project.run().exit_status == 0

    with duckdb.connect(project.root / "warehouse.duckdb") as store:
        names = [name for (name,) in store.sql("SHOW TABLES").fetchall()]
        return {n: (store.table(n).columns, Counter(store.table(n).fetchall())) for n in names}


def test_a_rename_keeps_the_rows(project):
    from pygls.exceptions import JsonRpcException

    from editor import Editor

    folder, outcomes = project.root / "definitions", Counter()

    @examples(9)
    @given(projects(), st.data())
    def check(drawn, data):
        files, _ = drawn
        shutil.rmtree(folder)
        for name, text in files.items():
            project.write(f"definitions/{name}", text)
        before = run(project)
        for number in range(3):
            file = data.draw(
                st.sampled_from(sorted(f"definitions/{p.name}" for p in folder.iterdir()))
            )
            words = re.finditer(rf"\b({'|'.join([*NAMES, *before])})\b", editor.text(file))
            if not (starts := [(word.start(), word[0]) for word in words]):
                continue
            start, old = data.draw(st.sampled_from(starts))
            new = data.draw(st.sampled_from([f"new{number}", f"new{number}", *NAMES, "x", "q"]))
            try:
                texts = editor.rename(file, start, new)
            except JsonRpcException as refusal:
                assert "a fault in etlxc" not in refusal.message
                outcomes["refused"] += 1
                continue
            finally:
                editor.close(file)
            note(texts)
            for name, text in texts.items():
                (project.root / name).unlink() if text is None else project.write(name, text)
            after = run(project)
            is_model = after.keys() != before.keys()
            if is_model:
                before[new] = before.pop(old)
                assert after == before
            else:
                assert {n: rows for n, (_, rows) in after.items()} == {
                    n: r for n, (_, r) in before.items()
                }
                pairs = {p for n in after for p in zip(before[n][0], after[n][0], strict=True)}
                assert {(was, now) for was, now in pairs if was != now} == {(old, new)}
            outcomes["model" if is_model else "column"] += 1
            before = after

    project.write("definitions/t0.sqlx", FIRST)
    with Editor(project.root) as editor:
        check()
    assert outcomes["model"] >= 3 and outcomes["column"] >= 10
