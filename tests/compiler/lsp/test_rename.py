"""Each rename is read as the lines that it changes. The property test runs the results."""

from difflib import ndiff

import pytest

from support import etl, item, section

pytestmark = pytest.mark.extra
SALES, BEST = "definitions/sales.md", "definitions/best.sqlx"
CUSTOMERS, TESTS = "definitions/customers.sqlx", "definitions/tests.md"
MORE = "definitions/more.md"


def new_lines(editor, texts):
    found = {}
    for name, text in texts.items():
        changes = ndiff(editor.text(name).splitlines(), text.splitlines())
        found[name] = [line[2:].strip() for line in changes if line.startswith("+ ")]
    return found


def refusal(editor, *arguments):
    from pygls.exceptions import JsonRpcException

    with pytest.raises(JsonRpcException) as raised:
        editor.rename(*arguments)
    return raised.value.message


def add(shop, *sections, **statements):
    shop.edit(MORE, etl(connection="duckdb:warehouse.duckdb", **statements) + "".join(sections))


def test_a_column_is_renamed_in_sql_keys_assertions_documentation_and_tests(shop):
    assert new_lines(shop, shop.rename(SALES, "sum(r.am‸ount)", "euros")) == {
        SALES: [
            "euros: The price in euros",
            "non_null: [order_id, euros]",
            'row_conditions: ["euros >= 0"]',
            "SELECT /* 🛒 */ id AS order_id, customer_id, cents / 100 AS euros",
            "derived_from: [recent.euros]",
            "sum(r.euros) AS spent",
        ],
        TESTS: ["- {customer_id: 1, euros: 2}", "- {customer_id: 1, euros: 3}"],
    }
    assert "ALTER TABLE orders RENAME amount TO euros" in shop.client.messages[-1].message


@pytest.mark.parametrize("place", [(SALES, "## sp‸ent"), (BEST, "SELECT sp‸ent, bonus")])
def test_a_field_is_renamed_with_its_column(shop, place):
    assert new_lines(shop, shop.rename(*place, "paid")) == {
        SALES: ["## paid", "sum(r.amount) AS paid", "@paid * 2 AS doubled"],
        BEST: [
            'WITH ranked AS (SELECT "paid", doubled - paid AS bonus FROM ${ref("totals")})',
            "SELECT paid, bonus FROM ranked ORDER BY paid",
        ],
        TESTS: ["- {customer_id: 1, paid: 5}"],
    }


def test_one_side_of_using_is_renamed(shop):
    assert new_lines(shop, shop.rename(CUSTOMERS, "SELECT cust‸omer_id", "buyer")) == {
        CUSTOMERS: [
            'assertions: {uniqueKey: ["buyer"], nonNull: ["country"]}',
            "SELECT customer_id AS buyer, 'DE' AS country FROM ${ref(\"raw_orders\")} GROUP BY ALL",
        ],
        SALES: [
            "relationships: {customer_id: customers.buyer}",
            '${ref("recent")} AS r JOIN ${ref("customers")} ON r.customer_id = customers.buyer',
        ],
        TESTS: ["customers: SELECT 1 AS buyer, 'country' AS country"],
    }


def test_a_key_of_an_incremental_model_follows(shop):
    assert "unique_key: number" in shop.rename(SALES, "AS order_‸id", "number")[SALES]


def test_a_string_in_a_test_is_not_a_name(shop):
    assert "'country' AS land" in shop.rename(CUSTOMERS, "AS coun‸try", "land")[TESTS]


def test_a_model_is_renamed_with_every_use(shop):
    add(shop, a="CREATE TABLE a AS SELECT recent.*, 'recent' r FROM main.recent")
    assert new_lines(shop, shop.rename(SALES, 'ref("rec‸ent")', "late")) == {
        SALES: [
            "## late",
            "depends_on: [late]",
            "source: [late, customers]",
            '${ref("late")} AS r JOIN ${ref("customers")} USING (customer_id)',
            "derived_from: [late.amount]",
        ],
        MORE: ["load_sql: \"CREATE TABLE a AS SELECT late.*, 'recent' r FROM main.late\""],
        TESTS: ["late:"],
    }


def test_a_sqlx_model_is_renamed_with_its_file(shop):
    texts = shop.rename(BEST, '["cust‸omers"]', "buyers")
    assert (texts[CUSTOMERS], texts["definitions/buyers.sqlx"]) == (None, shop.text(CUSTOMERS))
    assert 'dependencies: ["buyers"]' in texts[BEST]
    assert "{customer_id: buyers.customer_id}" in texts[SALES]


def test_hand_written_statements_follow_and_a_file_keeps_its_header(shop):
    add(
        shop,
        a="CREATE TABLE a (k INT PRIMARY KEY, v INT); INSERT INTO a (k, v) VALUES (1, 2)",
        b="UPDATE a SET k = k+1; INSERT INTO a BY NAME SELECT order_id AS k FROM orders",
        c="COPY (SELECT k FROM a ORDER BY k) TO 'a.csv'",
    )
    assert new_lines(shop, shop.rename(MORE, "SET ‸k", "n"))[MORE] == [
        'load_sql: "CREATE TABLE a (n INT PRIMARY KEY, v INT); INSERT INTO a (n, v) VALUES (1, 2)"',
        'load_sql: "UPDATE a SET n = n+1; INSERT INTO a BY NAME SELECT order_id AS n FROM orders"',
        "load_sql: \"COPY (SELECT n AS k FROM a ORDER BY k) TO 'a.csv'\"",
    ]


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("CREATE TABLE a AS SELECT 1 AS euros, * FROM orders", "needs an alias|already has"),
        (
            "CREATE TABLE a AS SELECT cents AS euros FROM raw_orders, orders WHERE euros > 1",
            "mean something else",
        ),
        ("CREATE TABLE a AS SELECT (SELECT max(amount) FROM outside) AS m FROM orders", "not sure"),
        (
            "CREATE TABLE a AS SELECT 1 AS n FROM orders WHERE EXISTS"
            " (FROM (SELECT * RENAME (amount AS euros) FROM orders) WHERE amount > order_id)",
            "mean something else",
        ),
        ("CREATE TABLE a AS SELECT * FROM orders, outside", "not all known"),
        ("CREATE TABLE a AS SELECT to_json(o) AS j FROM orders o", "whole row"),
        ("CREATE TABLE a AS SELECT struct_pack(amount) AS s FROM orders", "member"),
        ("CREATE TABLE a AS SELECT struct_insert({a: 1}, (amount)) AS s FROM orders", "member"),
        ("CREATE TABLE a AS SELECT amount.alias() AS s FROM orders", "takes its name"),
        ("CREATE TABLE a AS SELECT amount AS x FROM orders, outside", "qualify the name"),
        ("CREATE TABLE a AS SELECT amount FROM orders; COPY a FROM 'a.json'", "from outside"),
        ("CREATE TABLE a AS FROM orders; INSERT INTO a BY NAME FROM outside", "from outside"),
        ("CREATE TABLE a AS SELECT COLUMNS('^am') FROM orders", "other columns"),
        ("CREATE TABLE a AS SELECT 1 AS n FROM (SELECT * LIKE 'am%' FROM orders)", "other columns"),
        (
            "CREATE TABLE a AS SELECT count(*) AS n FROM"
            " (SELECT DISTINCT * FROM orders LEFT JOIN (SELECT 1 AS amount) p USING (amount))",
            "other columns",
        ),
        ("CREATE TABLE a AS SELECT sum(amount) FROM orders", "needs an alias"),
        ("CREATE TABLE a AS SELECT round(amount) FROM orders", "needs an alias"),
        ("CREATE TABLE a AS UNPIVOT orders ON amount, order_id", "names"),
        ("CREATE TABLE a AS FROM orders NATURAL JOIN (SELECT 1 AS amount)", "matched by name"),
        *(
            (f"CREATE TABLE a AS SELECT 1 AS n FROM (FROM orders UNION BY NAME {other})", "by name")
            for other in ("SELECT 1 AS amount", "SELECT 1 AS euros", "FROM outside")
        ),
        ("CREATE TABLE a AS FROM query_table('orders')", "through a macro or a string"),
        ("COPY (FROM orders) TO 'a.csv'", "needs an alias"),
        ("COPY orders TO 'a.csv'", "needs an alias"),
        ("CREATE INDEX i ON orders (amount)", "not known what"),
        ("SELEC 1", "fix the error"),
    ],
)
def test_what_is_not_sure_is_refused(shop, sql, reason):
    import re

    add(shop, a=sql)
    assert re.search(reason, refusal(shop, SALES, "100 AS am‸ount", "euros"))


@pytest.mark.parametrize(
    ("query", "place", "reason"),
    [
        ("SELECT ${'amo' + 'unt'} AS x FROM orders", "AS am‸ount", "there is no column `amount`"),
        ("FROM orders ${when(false, 'WHERE amount > 0')}", "AS am‸ount", "other variables"),
        ("SELECT 1 AS x FROM ${true ? 'orders' : ref(`recent`)}", "## rec‸ent", "other variables"),
        (
            "SELECT amount FROM ${true ? '(SELECT 1 AS amount)' : ref('orders')}",
            "AS am‸ount",
            "other variables",
        ),
    ],
)
def test_sql_that_javascript_puts_together_or_holds_back_is_refused(shop, query, place, reason):
    shop.edit(MORE, section("M", item("a", materialize="view", query=query), runs_as="ETL"))
    assert reason in refusal(shop, SALES, place, "euros")


def test_rows_that_are_matched_by_position_do_not_stop_a_rename(shop):
    loads = "COPY a FROM 'a.csv'; INSERT INTO a FROM outside"
    add(shop, a=f"CREATE TABLE a AS SELECT o.amount FROM orders o, outside; {loads}")
    assert "SELECT o.euros FROM" in shop.rename(SALES, "AS am‸ount", "euros")[MORE]


def test_a_table_that_only_a_fallback_creates_keeps_its_rows(shop):
    fallback = {
        "load_on_err_match_patt": "exist",
        "load_on_err_match_sql": "CREATE TABLE a (k INT)",
    }
    own = item("a", load_sql="INSERT INTO a VALUES (1)", **fallback)
    shop.edit(MORE, etl(own, connection="duckdb:warehouse.duckdb"))
    shop.rename(MORE, "INTO ‸a", "b")
    assert "ALTER TABLE a RENAME TO b" in shop.client.messages[-1].message


def test_an_asof_join_stays_one(shop):
    join = "orders o ASOF JOIN (SELECT 1 AS order_id, 2 AS amount) p USING (order_id, amount)"
    add(shop, a=f"CREATE TABLE a AS SELECT customer_id FROM {join}")
    text = shop.rename(SALES, "100 AS am‸ount", "euros")[MORE]
    assert "ON o.order_id = p.order_id AND o.euros >= p.amount" in text


def test_a_model_that_a_template_looks_up_is_refused(shop):
    page = item("page", path="a.txt", text_template=True, template="{{ .conf.Sales.recent }}")
    shop.edit(MORE, section("EXPORTS", page))
    assert "may look up `recent`" in refusal(shop, SALES, "## rec‸ent", "late")


@pytest.mark.parametrize(
    ("place", "name", "reason"),
    [
        ("ce‸nts / 100", "x", "outside the pipeline"),
        ('ref("raw_‸orders")', "x", "outside the pipeline"),
        ("Prices a‸re", "x", "only a model, or a column"),
        ("AS am‸ount", "order_id", "already has"),
        ("AS am‸ount", "select", "would need quotes"),
        ("## rec‸ent", "totals", "already has"),
    ],
)
def test_a_wrong_request_is_refused(shop, place, name, reason):
    assert reason in refusal(shop, SALES, place, name)


def test_an_item_that_is_switched_off_is_pointed_out(shop):
    off = item("a", active=False, load_sql="CREATE TABLE a AS SELECT country FROM customers")
    shop.edit(MORE, section("M", off, runs_as="ETL"))
    assert MORE not in shop.rename(CUSTOMERS, "AS coun‸try", "land")
    assert f"switched off: {MORE}:11" in shop.client.messages[-1].message
    shop.edit(BEST, 'config {type: "view", disabled: 1 < 2}\nSELECT country FROM customers')
    shop.rename(CUSTOMERS, "AS coun‸try", "land")
    assert f"{BEST}:2" in shop.client.messages[-1].message


def test_an_include_that_holds_the_old_name_is_named(shop):
    shop.edit("includes/only.js", "exports.home = vars.home ? `WHERE country = 'NL'` : ''")
    shop.edit(BEST, 'config {type: "view"}\nSELECT country FROM customers ${only.home}')
    shop.rename(CUSTOMERS, "AS coun‸try", "land")
    assert "other variables: includes/only.js:1" in shop.client.messages[-1].message


def test_sql_inside_toml_javascript_and_escaped_yaml(shop):
    items = r"""## a
```toml
materialize = "view"
query = "SELECT country, count(*) AS n FROM customers GROUP BY country"
[assertions]
non_null = ['country']
```
## b
```yaml
materialize: view
query: "SELECT\ncountry, \"country\" AS c, 'country' AS s FROM customers"
```
"""
    shop.edit(MORE, section("M", items, runs_as="ETL"))
    shop.replace(CUSTOMERS, "nonNull", """rowConditions: ["country <> 'country'"], nonNull""")
    texts = shop.rename(CUSTOMERS, "AS coun‸try", "land")
    assert texts[MORE] == shop.text(MORE).replace("country", "land").replace(
        "'land' AS", "'country' AS"
    )
    assert """["land <> 'country'"]""" in texts[CUSTOMERS]


def test_a_dataform_project_in_bigquery_sql(project):
    from editor import Editor

    project.write("workflow_settings.yaml", "defaultProject: shop\ndefaultDataset: sales\n")
    first = """config {type: "table", clusterBy: ["qty"], assertions: {rowConditions: ["qty > 0"]}}
SELECT x AS id, SAFE_DIVIDE(x, 2) AS qty, 1 AS `hash` FROM UNNEST([1, 2]) AS x"""
    second = """config {type: "incremental", uniqueKey: ["id"], bigquery: {partitionBy: "qty"}}
SELECT a.id, `qty`, IF(a.qty > 1, 'qty', "b") AS kind FROM ${ref("a")} AS a
${when(incremental(), `WHERE qty > (SELECT MAX(qty) FROM ${self()})`)}
ORDER BY qty"""
    half_typed = """SELECT "q", 'a\\'s', # it's\n`q FROM ${ref({name: "a", schema: "sales"})}"""
    project.write("definitions/a.sqlx", first)
    project.write("definitions/b.sqlx", second)
    project.write("definitions/c.sqlx", 'config {type: "view"}\nSELECT qty FROM `shop.sales.a`')
    with Editor(project.root) as editor:
        texts = editor.rename("definitions/b.sqlx", "a.q‸ty", "n")
        assert texts["definitions/a.sqlx"] == first.replace("qty", "n")
        assert texts["definitions/b.sqlx"] == second.replace("qty", "n").replace("'n'", "'qty'")
        texts = editor.rename("definitions/b.sqlx", '"‸a"', "z")
        assert texts["definitions/c.sqlx"].endswith("`shop.sales.z`")
        assert "quotes in BigQuery" in refusal(editor, "definitions/b.sqlx", "a.q‸ty", "lookup")
        offered = editor.complete("definitions/c.sqlx", "SELECT ‸qty")
        assert [offered[name].text_edit.new_text for name in ("qty", "hash")] == ["qty", "`hash`"]
        editor.edit("definitions/c.sqlx", f"config {{}}\n{half_typed}")
        assert "qty" in editor.complete("definitions/c.sqlx", "`q‸ FROM")
        assert not editor.complete("definitions/c.sqlx", '"‸q"')


def test_maintenance_sql_of_another_item_follows(shop):
    clean = "DELETE FROM a WHERE n IN (SELECT amount FROM recent)"
    own = item("a", load_sql="CREATE TABLE a AS SELECT 1 AS n", clean_sql=clean)
    shop.edit(MORE, etl(own, connection="duckdb:warehouse.duckdb"))
    assert "SELECT euros FROM recent" in shop.rename(SALES, "AS am‸ount", "euros")[MORE]
    assert "SELECT amount FROM late" in shop.rename(SALES, "## rec‸ent", "late")[MORE]


def test_only_the_right_name_inside_javascript_changes(shop):
    newer = "${when(incremental(), `AND customer_id > (SELECT max(customer_id) FROM ${self()})`)}"
    shop.replace(SALES, "[[paid]]", f"[[paid]] {newer}")
    text = shop.rename(SALES, "order_id, cust‸omer_id", "buyer")[SALES]
    assert "AND customer_id > (SELECT max(buyer) FROM" in text
