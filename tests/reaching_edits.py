"""Small projects in which an edit to one thing changes the result of another, unchanged item.

Each is a mapping from paths to texts. `«a|b»` marks the edit: the project's first version has `a`
at each such place, and its second `b`. A file whose text is empty does not exist. The entry `now`
is no file, but the clock.
"""

import re

from support import etl, item, section

_CHOICE = re.compile("«(.*?)»", re.DOTALL)
SETTINGS, DOCUMENT = "workflow_settings.yaml", "definitions/items.md"
A, B, C = (f"definitions/{name}.sqlx" for name in "abc")
DATAFORM = "defaultProject: p\ndefaultDataset: d\n"
STORE, SQLITE = "duckdb:w.duckdb", "sqlite3:w.db"


def versions(files):
    """The project as it is after each edit. A place with fewer choices keeps its last one."""
    count = max(each.count("|") for text in files.values() for each in ["", *_CHOICE.findall(text)])
    return [{path: _chosen(text, n) for path, text in files.items()} for n in range(count + 1)]


def _chosen(text, number):
    return _CHOICE.sub(lambda match: match[1].split("|")[: number + 1][-1], text)


def table(sql, config=""):
    return f'config {{ type: "table", {config} }}\n{sql}'


def document(*sections):
    # The helpers write values as JSON, which escapes the marks.
    text = "".join(sections).replace("\\u00ab", "«").replace("\\u00bb", "»")
    return {DOCUMENT: text}


def steps(*items, connection=STORE, **statements):
    return document(etl(*items, connection=connection, **statements))


def model(title, query, **keys):
    return item(title, materialize="table", query=query, **keys)


def querydoc(select, title="Doc", **keys):
    return section(title, item("x", {"select": select}, **keys))


def source(**keys):
    return section("SOURCES", item("raw", connection=STORE, **keys))


def made(name, query):
    return f"CREATE OR REPLACE TABLE {name} AS {query}"


ONE = made("a", "SELECT 1 AS x")
USES_DOC = etl(a=made("a", "[[Doc]]"))
READS_RAW = etl(a=made("a", "SELECT * FROM raw"))
READS_A = table('SELECT * FROM ${ref("a")}')
BLANK = "```text\n```\n"

TEXT = {
    "a document's path": {
        DOCUMENT: f"«{etl(a=ONE)}|»",
        "definitions/moved.md": f"«|{etl(a=ONE)}»",
    },
    "a .sqlx file's path": {A: f"«{table('SELECT 1')}|»", B: f"«|{table('SELECT 1')}»"},
    "a QueryDoc's path": {
        DOCUMENT: etl(model("a", "Doc")),
        "definitions/one.md": f"«{querydoc('1 AS x')}|»",
        "definitions/two.md": f"«|{querydoc('1 AS x')}»",
    },
    "a section's title": document(section("«S|T»", item("a", load_sql="SELECT 1"), runs_as="ETL")),
    "a section's key": steps(a=ONE, connection="duckdb:«v|w».duckdb"),
    "a section's block": document(
        section("ETL", model("a", "shared"), blocks={"shared": "SELECT «1|2» AS x"})
    ),
    "a section's kind": document(
        section("S", item("a", {"sheet": "SELECT 1"}, tags="t"), runs_as="«SOURCES|ETL»")
    ),
    "an item that a comment swallows": document(etl(a=ONE), "<!--\n«|", model("b", "FROM a"), "»"),
    "an item that HTML swallows": document(etl(a=ONE), "</details>\n«|", model("b", "FROM a"), "»"),
    "a QueryDoc that is no longer last": document(querydoc("1 AS x"), "<div>\n«|", USES_DOC, "»"),
    "a fence around an item": document(etl(a=ONE), "«|~~~\n»", model("b", "FROM a"), "«|~~~\n»"),
    "an underlined heading": document(etl(a=ONE), "«|ETL\n===\n»", model("b", "SELECT 1")),
    "an insertion of a block": document(
        etl(item("a", {"spare": "SELECT 1"}, load_sql=ONE), item("b", {}, load_sql="SELECT 1")),
        "«Try [[spare]].|»",
    ),
    "a use of an own key": document(
        etl(item("a", load_sql=ONE, has_placeholders=True, descripton="d"), b="SELECT 1"),
        "«<descripton>|»",
    ),
}

LOOK_UPS = {
    "a QueryDoc": document(USES_DOC, querydoc("«1|2» AS x")),
    "a QueryDoc's description": document(USES_DOC, querydoc("1 AS x", description="«One|Two»")),
    "a QueryDoc that is switched off": {
        A: table("SELECT [[x]] FROM t"),
        DOCUMENT: "«" + section("x", item("f", {"select": "1"}), active=False) + "|»" + BLANK,
    },
    "a QueryDoc that appears": {
        A: table("SELECT [[x]] FROM t"),
        DOCUMENT: f"«|{querydoc('1', 'x')}»",
    },
    "a QueryDoc's namesake": {
        A: table("[[Doc]]"),
        "definitions/one.md": querydoc("1 AS x"),
        "definitions/two.md": f"«|{querydoc('2 AS x')}»",
    },
    "a QueryDoc's JavaScript": document(
        USES_DOC,
        section("Doc", item("x", {"select": "${n} AS x"})),
        "```js\nconst n = «1|2»\n```\n",
    ),
    "a .sql file": steps(a="q.sql") | {"q.sql": made("a", "SELECT «1|2» AS x")},
    "a nearer .sql file": steps(a="q.sql") | {"q.sql": ONE, "definitions/q.sql": f"«|{ONE}»"},
    "an imported .sql file": document(USES_DOC, section("REQUIRES", item("Doc", path="q.sql")))
    | {"q.sql": "SELECT «1|2» AS x"},
    "an imported QueryDoc": document(USES_DOC, section("REQUIRES", item("lib", path="lib.md")))
    | {"lib.md": querydoc("«1|2» AS x")},
    "a ref's table": {A: table("SELECT 1 AS x", 'schema: "«s|t»"'), B: READS_A},
    "a ref's store": {A: table("SELECT 1 AS x", 'connection: "duckdb:«v|w».duckdb"'), B: READS_A},
    "a ref that JavaScript makes": {
        A: table("SELECT 1 AS x", 'schema: "«s|t»"'),
        B: table('SELECT * FROM ${ref("A".toLowerCase())}'),
    },
    "a ref that goes": {A: f"«{table('SELECT 1')}|»", B: READS_A},
    "a typed file": document(
        section("SOURCES", item("a", file="a.csv", columns={"x": "«INTEGER|VARCHAR»"}))
    )
    | {B: READS_A},
    "a dependency's node": {
        A: table("SELECT 1", 'schema: "s"'),
        B: table("SELECT 1", 'dependencies: ["s.a"]'),
        C: "«|" + table("SELECT 2", 'name: "a", schema: "t"') + "»",
    },
    "a dependency that is disabled": {
        SETTINGS: DATAFORM,
        A: table("SELECT 1", "disabled: «false|true»"),
        B: table("SELECT 1", 'dependencies: ["a"]'),
    },
    "a key of BigQuery's": {
        A: table("SELECT 1", '«clusterBy: ["x"]|»'),
        B: table("SELECT 1", 'clusterBy: ["x"]'),
    },
}

JAVASCRIPT = {
    "a variable": {SETTINGS: "vars: {n: «1|2»}", A: table("SELECT ${vars.n}")},
    "a variable of front matter": document(
        "---\nvars: {n: «1|2»}\n---\n", etl(model("a", "SELECT ${vars.n}"))
    ),
    "a setting": {SETTINGS: "connection: duckdb:«v|w».duckdb", A: table("SELECT 1")},
    "a setting for Markdown": document(section("ETL", model("a", "SELECT 1"), tags="t"))
    | {SETTINGS: "applies_to: all\nconnection: duckdb:«v|w».duckdb"},
    "a setting's include": {
        SETTINGS: "connection: duckdb:${k.name}.duckdb",
        "includes/k.js": 'exports.name = "«v|w»"',
        A: table("SELECT 1"),
    },
    "the dialect": {SETTINGS: "dialect: «duckdb|bigquery»", A: table("SELECT '\\'' } # '\n")},
    "an include": {"includes/k.js": "exports.n = «1|2»", A: table("SELECT ${k.n}")},
    "an include that only a block uses": document(
        etl(a=ONE), "```js\nif (k.n > 1) throw new Error()\n```\n"
    )
    | {"includes/k.js": "exports.n = «1|2»"},
    "required data": {"definitions/k.json": "«1|2»", A: table('SELECT ${require("./k.json")}')},
    "a nearer module": {
        "k.js": "module.exports = 1",
        "definitions/k.json": "«|2»",
        A: table('SELECT ${require("./k")}'),
    },
    "a shared global": document(etl(model("m", "SELECT '${global.n ?? 0}'")))
    | {
        SETTINGS: DATAFORM + "applies_to: sqlx",
        "includes/k.js": "global.n = 1",
        A: f"«{table('SELECT 1')}|»",
    },
    "the clock in a setting": {
        "now": "«2025-01-01|2025-01-02»",
        SETTINGS: "connection: duckdb:${Date.now()}.duckdb",
        A: table("SELECT 1"),
    },
    "the clock in an include": {
        "now": "«2025-01-01|2025-01-02»",
        SETTINGS: DATAFORM,
        "includes/k.js": "global.time = Date.now()",
        A: table("SELECT ${time}"),
    },
    "the clock": {"now": "«2025-01-01|2025-01-02»", A: table("SELECT ${Date.now()}")},
    "the default project": {
        SETTINGS: "defaultProject: «p|q»\ndefaultDataset: d",
        A: table("SELECT x FROM `p.d.t`", 'database: "z"'),
    },
    "a script's variable": {
        SETTINGS: DATAFORM,
        A: table("pre_operations { DECLARE «n|m» DEFAULT 1 }\nSELECT n FROM d.t"),
    },
    "untranslated SQL": {
        SETTINGS: DATAFORM + "vars: {f: «BIT_COUNT|ABS|ST_X»}",
        A: table("«||\n»SELECT ${dataform.projectConfig.vars.f}(1) AS x"),
        B: table('SELECT BIT_COUNT(x) AS y FROM ${ref("a")}'),
    },
    "a stored function": {
        SETTINGS: DATAFORM,
        A: "config { «hasOutput: true|type: 'declaration'» }\n"
        "CREATE FUNCTION ${self()}(x INT64) AS (x + 1)",
        B: table('SELECT ${ref("a")}(1) AS x'),
    },
}

ORDER_AND_STORES = {
    "a macro": steps(m="«SELECT 1|CREATE MACRO f(p) AS p»", a=made("a", "SELECT f(1) AS x")),
    "a file's format": document(
        etl(
            a="ATTACH 'x.db' AS X «(TYPE SQLITE)|»; SELECT 1",
            b="ATTACH 'x.db' AS X; CREATE TABLE X.b AS FROM X.v",
            connection="duckdb:",
        )
    ),
    "a store that is written": steps(a="«SELECT 1|CREATE SCHEMA s»", b="SELECT * FROM t"),
    "a store that may be another": document(
        etl(a=ONE),
        section("ETL", item("b", load_sql="DELETE FROM u"), connection="duckdb:«v|@ENV.DB»"),
    ),
    "an edge": steps(a="«SELECT 1|FROM b»", b=made("b", "SELECT 1"), c="FROM b"),
    "an inactive dependency": document(
        etl(item("a", load_sql=ONE, depends_on="b")), f"«{item('b', active=False)}|»"
    ),
    "a table or a view in SQLite": steps(
        a="CREATE «TABLE|VIEW» a AS SELECT 1 AS x", b="INSERT INTO b FROM a", connection=SQLITE
    ),
    "a table that clean_sql reads": steps(
        item("b", load_sql=made("b", "SELECT 1"), clean_sql="INSERT INTO b FROM a"),
        a="CREATE «TABLE|VIEW» a AS SELECT 1 AS x",
        connection=SQLITE,
    ),
    "a table that is only resolved": steps(
        item("a", table="a", load_sql="CREATE «TABLE|VIEW» a AS SELECT 1 AS x"),
        b='INSERT INTO b FROM ${resolve("a")}',
        connection=SQLITE,
    ),
    "a view's table": steps(v="CREATE VIEW v AS FROM «t|u»", b=made("b", "FROM v")),
    "a view's function": steps(v="CREATE VIEW v AS SELECT «1|now()» AS x", b=made("b", "FROM v")),
    "a view's sequence": steps(
        v="CREATE VIEW v AS SELECT «1|nextval('s')» AS x", b=made("b", "FROM v")
    ),
    "a view's store": {
        A: table("SELECT 1 AS x", 'connection: "duckdb:«warehouse|v».duckdb"'),
        B: 'config { type: "view" }\nFROM ${ref("a")}',
        C: table('FROM ${ref("b")}'),
    },
    "a reader that needs order": steps(a=made("a", "FROM t"), b=made("b", "FROM a «|LIMIT 1»")),
    "a foreign key": steps(
        a="CREATE TABLE a (x INT «|REFERENCES t (x)»)", b="INSERT INTO a VALUES (1)"
    ),
    "a default from a sequence": steps(
        a="CREATE TABLE a (x INT, y INT «|DEFAULT nextval('s')»)", b="INSERT INTO a (x) VALUES (1)"
    ),
    "a dropped schema": steps(a=made("«s|t».a", "SELECT 1"), b="DROP SCHEMA s CASCADE"),
    "a namesake in main": steps(
        a=made("«a|z»", "SELECT 1 AS x"), b="USE w.s; " + made("b", "FROM a")
    ),
    "a database that is read as a file": steps(
        a="ATTACH '«v|x».duckdb' AS o; CREATE TABLE o.t AS SELECT 1",
        b=made("b", "FROM read_duckdb('v.duckdb')"),
    ),
    "a relationship that becomes a cycle": {
        A: table("SELECT 1 AS x", 'assertions: {relationships: {x: "b.x"}}'),
        B: table("SELECT 1 AS x «|FROM ${ref('a')}»"),
    },
    "a writer below its reader": steps(a=made("a", "FROM b"), b=made("«c|b»", "SELECT 1")),
}

LINEAGE = {
    "a table's columns": steps(a=made("a", "SELECT 1 AS «x|y»"), b=made("b", "FROM a")),
    "a column's case": steps(a=made("a", "SELECT 1 AS «x|X»"), b=made("b", "FROM a")),
    "a missing column": steps(a=made("a", "SELECT 1 AS «x|y»"), b=made("b", "SELECT x FROM a")),
    "a list": steps(
        a=made("a", "SELECT «[1]|1» AS x"), b=made("b", "SELECT unnest(x) AS y FROM a")
    ),
    "a later change": steps(
        a=ONE, b=made("b", "FROM a"), c="«SELECT 1|ALTER TABLE b ADD COLUMN y INT»", d="FROM b"
    ),
    "an earlier change": steps(
        a=ONE, b="«SELECT 1|ALTER TABLE a ADD y INT»", c=made("c", "FROM a")
    ),
    "an earlier writer": steps(a=made("«z|b»", "SELECT y FROM t"), b=made("b", "SELECT 1 AS y")),
    "an earlier spelling": steps(z="DROP TABLE IF EXISTS «a|A»", a=ONE),
    "a table that is made again": steps(
        a=ONE, b=made("b", "FROM a"), c=made("«c|a»", "SELECT 1 AS y")
    ),
    "a view's base": steps(
        a=ONE, v="CREATE VIEW v AS FROM a", c="«SELECT 1|ALTER TABLE a ADD y INT»"
    ),
    "SQL in a string": steps(a=ONE, b="«SELECT 1|PREPARE p AS INSERT INTO a VALUES (1)»"),
    "a temporary macro": steps(
        m="CREATE TEMP MACRO f(p, q) AS «p|q»", a=made("a", "SELECT f(x, y) AS z FROM t")
    ),
    "an open table's other readers": steps(
        a=made("a", "SELECT «x|y» FROM t"), b=made("b", "FROM t"), c=made("c", "SELECT z FROM t")
    ),
    "an open table's missing column": steps(
        a=made("a", "SELECT * EXCLUDE («x|y») FROM t"), b=made("b", "SELECT x FROM a, u")
    ),
    "a source's columns": document(source(columns=["«x|y»"]), READS_RAW),
    "a source that is open": document(source(columns=["x"], open="«false|true»"), READS_RAW),
    "a source's type": document(
        source(columns={"x": "«INTEGER|VARCHAR»"}), etl(a=made("a", "SELECT x + 1 AS y FROM raw"))
    ),
    "an inherited description": document(
        source(columns=[{"name": "x", "description": "«One|Two»"}]),
        etl(a=made("a", "FROM raw"), b=made("b", "FROM a")),
    ),
    "a described column": {
        A: table("SELECT 1 AS «x|y»"),
        B: table('FROM ${ref("a")}', 'columns: {x: "X"}'),
    },
    "a table that may be another": document(
        etl(a=ONE),
        section("ETL", item("b", load_sql=made("«b|a»", "SELECT 1")), connection="duckdb:@ENV.DB"),
    ),
    "a file that a glob matches": steps(
        a="COPY (SELECT 1 AS «x|y|y») TO '«o_1|o_1|p_1».parquet'", b=made("b", "FROM 'o_*.parquet'")
    ),
    "a file's columns": steps(
        a="COPY (SELECT 1 AS «x|y») TO 'o.parquet'", b=made("b", "FROM 'o.parquet'")
    ),
}

BINDING = {
    "a table's types": steps(
        a=made("a", "SELECT «1|'a'» AS x"), b=made("b", "FROM a"), c="SELECT x + 1 FROM b"
    ),
    "a table's key": steps(
        a="CREATE TABLE a (x INT «PRIMARY KEY|»)", b="INSERT OR REPLACE INTO a VALUES (1)"
    ),
    "an index": steps(
        a=ONE,
        i="«CREATE UNIQUE INDEX i ON a (x)|SELECT 1»",
        b="INSERT OR REPLACE INTO a VALUES (1)",
    ),
    "a generated column": steps(
        a="CREATE TABLE a (x INT, y INT «|AS (x)»)", b="INSERT INTO a VALUES (1, 2)"
    ),
    "a dropped table": steps(a=ONE, d="«SELECT 1|DROP TABLE a»", b=made("b", "FROM a")),
    "SQL that may alter a table": steps(a=ONE, c="«SELECT 1|CALL f()»", b=made("b", "FROM a")),
    "a type that is created later": document(
        source(columns={"x": "amount"}),
        etl(
            before="«CREATE TYPE amount AS INT|SELECT 1»",
            a=made("a", "SELECT x + 1 AS y FROM raw"),
            after="«SELECT 1|CREATE TYPE amount AS INT»",
        ),
    ),
}

EDITS = TEXT | LOOK_UPS | JAVASCRIPT | ORDER_AND_STORES | LINEAGE | BINDING
