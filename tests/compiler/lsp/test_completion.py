import pytest

pytestmark = pytest.mark.extra
SALES, BEST = "definitions/sales.md", "definitions/best.sqlx"
ORDERS, RAW = {"order_id", "customer_id", "amount"}, {"id", "customer_id", "cents"}
# In the protocol's `CompletionItemKind`.
FIELD = 5


def offered(shop, file, old, new):
    text = shop.text(file)
    assert old in text
    text = text.replace(old, new, 1)
    shop.edit(file, text.replace("‸", ""))
    return shop.complete(file, text.index("‸"))


@pytest.mark.parametrize(
    ("file", "old", "new", "some", "none"),
    [
        (SALES, "query: TOTALS", "query: TOTALS\n‸", {"unique_key", "tags"}, {"query", "load_sql"}),
        (SALES, "owner: finance", "own‸", {"owner"}, {"on_schema_change"}),
        (SALES, "  non_null", "  ‸\n  non_null", {"accepted_values"}, {"non_null", "query"}),
        (SALES, "materialize: view", "materialize: ‸", {"view", "snapshot"}, {"query"}),
        (SALES, "runs_as: ETL", "runs_as: E‸", {"ETL", "EXPORTS"}, {"REMOTE"}),
        (SALES, "query: build", "query: ‸", {"build", "paid", "TOTALS"}, {"select"}),
        (SALES, "[[paid]]", "[[‸", {"paid"}, {"cents"}),
        (SALES, "@spent", "@‸", {"spent"}, {"doubled"}),
        (SALES, "depends_on: [recent]", "depends_on: [recent, ‸", {"orders", "best"}, set()),
        (SALES, "source: [recent,", "source: [‸,", {"recent", "raw_orders"}, set()),
        (SALES, "[recent.amount]", "[recent.‸]", ORDERS, {"cents"}),
        (SALES, "unique_key: order_id", "unique_key: ‸", ORDERS, {"cents"}),
        (SALES, "non_null: [order_id,", "non_null: [‸,", ORDERS, {"cents"}),
        (SALES, '"amount >= 0"', '"amount >= ‸"', ORDERS, {"cents"}),
        (SALES, "# TOTALS", "## new\n```yaml\nmat‸\n\n# TOTALS", {"materialize"}, set()),
        (SALES, "# TOTALS", "## new\n```sql q\nSELECT ‸\nFROM orders\n# TOTALS", ORDERS, set()),
        (BEST, "FROM ranked", "FROM ranked, ‸", {"totals"}, {"spent"}),
        (BEST, "FROM ranked", "FROM ranked, range(1, ‸)", {"spent"}, {"orders"}),
        (BEST, '"view", ', '"view", uniq‸ ', {"uniqueKey"}, {"unique_key", "type"}),
        (BEST, '"view"', '"‸"', {"view", "operations"}, set()),
        (BEST, 'ref("totals")}', 'ref("‸', {"totals", "raw_orders"}, set()),
        (BEST, "FROM ranked", "FROM ranke‸", {"ranked"}, {"ranke"}),
        (BEST, "FROM ranked", "FROM ‸", {"ranked", "totals"}, {"spent"}),
    ],
)
def test_keys_values_and_names(shop, file, old, new, some, none):
    labels = set(offered(shop, file, old, new))
    assert some <= labels and not none & labels


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ('SELECT ‸ FROM ${ref("orders")}', ORDERS),
        ("SELECT o.‸ FROM orders o JOIN raw_orders r ON o.order_id = r.id", ORDERS),
        ("SELECT * FROM orders o JOIN raw_orders r ON o.order_id = r.‸", RAW),
        ("WITH c AS (SELECT id AS n, * FROM raw_orders) SELECT ‸ FROM c", RAW | {"n"}),
        ("SELECT (SELECT max(‸) FROM raw_orders) FROM recent", RAW | ORDERS),
        ("SELECT 1 FROM orders UNION SELECT ‸ FROM raw_orders", RAW),
        ('SELECT "‸ FROM orders', ORDERS),
        ("SELECT '‸' FROM orders", set()),
        ("SELECT 1 FROM orders -- ‸", set()),
        # None of these parses.
        ("SELECT amount + , CASE WHEN ‸ FROM orders WHERE", ORDERS),
        ("SELECT sum(‸ FROM orders GROUP BY", ORDERS),
        ("SELECT 1 +* FROM orders o JOIN raw_orders r ON r.‸ AND", RAW),
        ("WITH c AS (SELECT id AS n FROM raw_orders) SELECT a b c, ‸ FROM c JOIN", {"n"}),
        ("WITH c AS (SELECT ‸ + FROM raw_orders) SELECT FROM", RAW),
        ("SELECT FROM orders o WHERE x IN (SELECT o.‸ = FROM raw_orders", ORDERS),
    ],
)
def test_the_columns_in_scope(shop, sql, columns):
    found = offered(shop, BEST, shop.text(BEST).partition("\n")[2], sql)
    assert {label for label, item in found.items() if item.kind == FIELD} == columns


@pytest.mark.parametrize(
    ("old", "new", "columns"),
    [
        ("sum(r.amount)", "sum(r.‸ +", ORDERS),
        ("sum(r.amount)", "co‸", {"country", "customer_id"}),
        ("cents > 0", "ce‸ >", {"cents", "customer_id"}),
        ("WHERE order_id > 1", "WHERE am‸", {"amount"}),
    ],
)
def test_columns_in_a_field_a_fragment_and_a_key(shop, old, new, columns):
    found = offered(shop, SALES, old, new)
    assert {label for label, item in found.items() if item.kind == FIELD} == columns


def test_a_name_is_quoted_if_it_must_be(shop):
    shop.replace(SALES, "AS doubled", 'AS "two times"')
    found = offered(shop, BEST, "doubled - spent", "tw‸")
    assert found["two times"].text_edit.new_text == '"two times"'
    assert shop.marked(BEST, found["two times"].text_edit.range).count("«tw»") == 1
