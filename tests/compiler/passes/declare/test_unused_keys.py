"""A key takes effect, is free metadata, or is refused."""

import pytest

from etlxc.ir.document import Block
from etlxc.ir.mentions import KeyPlace
from etlxc.passes.declare.key_table import KEYS
from etlxc.passes.declare.keys import Keys
from etlxc.passes.declare.sites import NOUNS, Site
from support import etl, item, section

HONEST = {
    "team": "sales", "source": "salesforce", "type": "fact", "severity": "high", "when": "nightly",
    "schedule": "0 3 * * *", "collection": "orders", "retired": "never", "projected": 5,
    "tables": ["a"], "format": "csv", "date": "2025-01-01", "to": "finance", "version": 2,
    "details": {"table": "x", "key": "id"}, "url": "https://example.com", "status": "draft",
    "label": "x", "role": "x", "lead": "Ann", "stable": True, "sla": "4h", "user": "x", "env": "x",
    "load_date": "daily", "loaded_by": "cron", "run_at": "noon", "refresh": "daily",
}  # fmt: skip


def model(**keys):
    return etl(item("m", **{"materialize": "incremental", "query": "SELECT 1 AS id"} | keys))


def steps(**keys):
    return etl(item("a", **{"load_sql": "SELECT 1"} | keys))


def action(**params):
    return section("ACTIONS", item("a", type="copy_file", params={"source": "a"} | params))


def problems(project, text=None):
    """Each diagnostic's code, and the text that it marks."""
    found = project.diagnostics(text)
    return [(each.code, each.source[each.column - 1 :][: each.length].strip('"')) for each in found]


def test_reading_a_key_that_is_not_in_the_table_fails():
    keys = Keys({"snapshot_of": 1}, KeyPlace(Block(None, 0, "")), Site.MODEL)
    with pytest.raises(LookupError, match="snapshot_of"):
        keys.entry("snapshot_of")


def test_the_table_gives_a_name_one_meaning_at_each_site():
    pairs = [(name, site) for key in KEYS for name in key.spellings for site in key.where]
    assert len(pairs) == len(set(pairs))
    assert set(NOUNS) == set(Site)


@pytest.mark.parametrize("document", [model, steps])
def test_honest_metadata_is_kept(project, document):
    compilation = project.compilation(document(**HONEST))
    assert compilation.plan.nodes[0].metadata == HONEST
    assert {each.severity for each in compilation.diagnostics} <= {"warning"}


def test_a_field_may_describe_itself_with_the_words_of_other_keys(project):
    keys = {"primary_key": True, "table": "t", "protected": True, "source": "crm", "sql": "x"}
    field = item("id", {"select": "SELECT 1 AS id"}, **keys, unique_key=True, depends_on=["x"])
    assert problems(project, model(query="Q") + section("Q", field, connection="crm")) == []


@pytest.mark.parametrize(
    ("text", "code", "marked"),
    [
        (steps().replace("runs_as", "protected: true\nruns_as"), "E121", "protected"),
        (model(non_null=["id"]), "E121", "non_null"),
        (model(load_sql="SELECT 1"), "E121", "load_sql"),
        (model(severity="warn"), "E121", "severity"),
        (model(config={"unique_key": "id"}), "E121", "unique_key"),
        (model(assertions=None, unique_key="id"), "E121", "unique_key"),
        (model(assertions={"retries": 2}), "E121", "retries"),
        (steps(unique_key="id"), "E121", "unique_key"),
        (steps(schema="mart"), "E121", "schema"),
        (steps(when="failure"), "E121", "when"),
        (steps(extract_validation=[{"type": "throw_if_empty"}]), "E121", "extract_validation"),
        (steps(transform_conn="duckdb:other.duckdb"), "E121", "transform_conn"),
        (steps(load_after_on_err_match_sql="SELECT 2"), "E121", "load_after_on_err_match_sql"),
        (steps(load_from_file={"load_after_sql": "SELECT 2"}), "E121", "load_after_sql"),
        (action(target="b", method="PUT"), "E121", "method"),
        (action(target="b", active=False), "E121", "active"),
        ("---\nconnection: x\n---\n" + steps(), "E121", "connection"),
        (steps(load_validaton=[]), "E120", "load_validaton"),
        (steps(Connection="duckdb:"), "E120", "Connection"),
        (steps(loadAfterSql="SELECT 2"), "E120", "loadAfterSql"),
        (steps(before_sql="SELECT 2"), "E120", "before_sql"),
        (steps(enabled=False), "E120", "enabled"),
        (model(primary_key="id"), "E120", "primary_key"),
        (model(tests=["unique"]), "E120", "tests"),
        (model(assertions={"not_null": ["id"]}), "E120", "not_null"),
        (model(incremental_strategy="merge"), "E103", "incremental_strategy"),
        (model(columns={"id": {"tests": ["unique"]}}), "E103", "tests"),
        (model(assertions={"recency": 3}), "E122", "recency"),
        (model(unique_key="id", uniqueKey="day"), "E007", "uniqueKey"),
        (steps(load_pre_sql="SELECT 2"), "E120", "load_pre_sql"),
        (steps(notify_sql="SELECT 2"), "E121", "notify_sql"),
        (steps().replace("runs_as", "schema: mart\nruns_as"), "E121", "schema"),
        (model(query="FROM t", columns={"protected": True}), "E121", "protected"),
        (steps(descripton="x"), "W105", "descripton"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)  # fmt: skip
def test_a_key_that_would_be_ignored_is_reported(project, text, code, marked):
    assert problems(project, text) == [(code, marked)]


@pytest.mark.parametrize(
    "text",
    [
        model(meta={"primary_key": "id", "protected": True, "load_validaton": 1}),
        steps(_extract_sql="SELECT 2", extract_before_sql="SELECT 3", extract_conn="duckdb:"),
        steps(load_conn="duckdb:", extract_conn="duckdb:", to_csv=False, protected=False),
        steps(load_sql="CREATE SCHEMA mart; CREATE TABLE mart.t (a INT)", schema="mart"),
        steps(load_sql="SELECT '<unique_key>'", has_placeholders=True, unique_key="id"),
        steps(load_validation=[{"active": False, "type": "throw_if_empty", "sql": "x"}]),
        steps().replace("load_sql:", "base: &base {retries: 2}\n<<: *base\nload_sql:"),
    ],
    ids=lambda text: "",
)
def test_a_key_that_cannot_mislead_is_accepted(project, text):
    assert problems(project, text) == []


def test_a_key_under_meta_fills_its_placeholder(project):
    sql = "CREATE TABLE t AS SELECT '<tests>' AS v"
    project.run(steps(load_sql=sql, has_placeholders=True, meta={"tests": "none"}))
    assert project.query("FROM t") == [("none",)]


@pytest.mark.parametrize(
    "text",
    [
        model(primary_key="id", protcted=True),
        steps().replace("load_sql", "load_sqll"),
        etl(item("a", {"build": "SELECT 1"}, load_sql="bild")),
        steps().replace('"ETL"', "ETLL"),
    ],
    ids=lambda text: "",
)
def test_applying_the_fixes_gives_a_document_that_compiles(project, text):
    lines = text.split("\n")
    fixes = [each.fix for each in project.diagnostics(text) if each.severity == "error"]
    for fix in fixes:
        line, start = lines[fix.line - 1], fix.column - 1
        lines[fix.line - 1] = line[:start] + fix.text + line[start + fix.length :]
    assert fixes
    assert problems(project, "\n".join(lines)) == []


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ('type: "declaration"', "E504"),
        ('type: "table", team: "x"', "E122"),
        ('type: "table", Schema: "x"', "E120"),
        ('type: "table", active: false', "E120"),
        ('type: "table", nonNull: ["a"]', "E121"),
        ('type: "operations", assertions: {nonNull: ["a"]}', "E121"),
        ('type: "incremental", incrementalStrategy: "INSERT_OVERWRITE"', "E501"),
    ],
)
def test_a_config_has_a_closed_set_of_keys(project, config, code):
    project.write("definitions/m.sqlx", f"config {{ {config} }}\nSELECT 1 AS a")
    assert project.codes() == [code]


def test_a_config_takes_depends_on_and_meta(project):
    project.write("definitions/a.sqlx", 'config { depends_on: ["b"], meta: {x: 1} }\nSELECT 1')
    project.write("definitions/b.sqlx", "SELECT 1")
    assert {node.id: node.needs for node in project.compile().nodes} == {"a": ("b",), "b": ()}


@pytest.mark.parametrize(
    ("second", "codes"),
    [
        ({"table": "M"}, ["E501"]),
        ({"table": "m", "schema": "main", "connection": "duckdb:./w.duckdb"}, ["E501"]),
        ({"table": "m", "schema": "other"}, []),
        ({"table": "m", "connection": "duckdb:other.duckdb"}, []),
    ],
)
def test_two_models_cannot_build_one_table(project, second, codes):
    assert (
        project.codes(model() + item("n", materialize="view", query="SELECT 2", **second)) == codes
    )


def test_a_description_of_a_column_that_does_not_exist_gets_a_warning(project):
    assert project.codes(model(columns={"ID": "Known.", "total": "Gone."})) == ["W401"]
    assert project.codes(model(query="FROM outside", columns={"total": "Perhaps."})) == []


CHECK = {"type": "throw_if_empty", "sql": "SELECT 1"}


@pytest.mark.parametrize(
    ("text", "code", "marked"),
    [
        (steps(gate=[CHECK]), "E121", "gate"),
        (model(contract={"non_null": ["id"]}), "E121", "contract"),
        (model(**{"assertions.non_null": ["id"]}), "E120", "assertions.non_null"),
        (steps(load_active=False), "E120", "load_active"),
        (steps(load_checks="block"), "E120", "load_checks"),
        (steps(load_if="block"), "E120", "load_if"),
        (model(target_table="t"), "E120", "target_table"),
        (steps(load_validation=[CHECK | {"threshold": 5}]), "E103", "threshold"),
        (steps(merge_sql="block"), "E121", "merge_sql"),
        (steps(conecton="duckdb:a.duckdb"), "E120", "conecton"),
        (steps(store="duckdb:a.duckdb"), "W123", "store"),
        (steps(example="SELECT 1"), "W123", "example"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_key_is_also_judged_by_its_parts_and_its_value(project, text, code, marked):
    assert problems(project, text) == [(code, marked)]


@pytest.mark.parametrize("opening", ["description: |", "description: >-", "notes: |"])
@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("unique_key: [id]", ["E121"]),
        ("assertions:\n    non_null: [id]", ["E121"]),
        ("protected: true\n  More text.", ["E121"]),
        ("condition: only on weekdays", ["W123"]),
        ("`unique_key`: see the wiki", []),
        ("query: the one below", []),
    ],
)
def test_a_key_that_a_text_swallowed_is_reported(project, opening, lines, expected):
    text = model(last="X").replace('last: "X"', f"{opening}\n  Orders.\n  {lines}")
    assert project.codes(text) == expected


def test_a_validation_that_a_message_swallowed_is_refused(project):
    check = "- type: throw_if_empty\n    sql: SELECT 1"
    value = f"\n  {check}\n    msg: |\n      No rows.\n      {check.replace('    ', ' ' * 8)}"
    assert project.codes(steps(load_validation="X").replace('"X"', value)) == ["E121"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ('assertions: {nonNull: ["a"]}, // both\n"assertions": {uniqueKey: ["a"]}', ["E006"]),
        ('columns: {a: "x", /* again */ a: "y"}', ["E006"]),
        (
            'description: `, type: ${1 ? "x" : "y"}`, columns: {a: {description: "{a: 1, a: 2}"}}',
            [],
        ),
        ("schema: vars.evn", ["E502"]),
        ('schema: "shop_" + vars.evn', ["E502"]),
        ("schema: vars.evn ?? null, description: vars.evn", []),
        ('schema: vars.evn ? "a" : undefined', []),
    ],
)
def test_a_config_loses_no_value(project, config, expected):
    project.write("definitions/a.sqlx", f'config {{ type: "table", {config} }} SELECT 1 AS a')
    assert project.codes() == expected


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ('"shop_" + vars.evn', ["E502"]),
        ('vars.a === undefined ? `shop_${vars.evn}` : ""', ["E502"]),
        ('vars.evn ?? "undefined"', []),
    ],
)
def test_an_unset_variable_is_not_joined_into_a_text(project, expression, expected):
    assert project.codes(model(query=f"SELECT '${{{expression}}}' AS id")) == expected


@pytest.mark.parametrize(
    ("expression", "expected"), [("'v' + vars.evn", ["E502"]), ("ref('undefi' + 'ned_rows')", [])]
)
def test_a_table_with_undefined_in_its_name_excuses_only_its_readers(project, expression, expected):
    project.write("definitions/undefined_rows.sqlx", 'config { type: "table" } SELECT 1 AS a')
    project.write("definitions/b.sqlx", f'config {{ type: "table" }} FROM ${{{expression}}}')
    assert project.codes() == expected
