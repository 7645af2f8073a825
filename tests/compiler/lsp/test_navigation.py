"""Definitions, references and symbols."""

import pytest

pytestmark = pytest.mark.extra
SALES, BEST = "definitions/sales.md", "definitions/best.sqlx"
CUSTOMERS, TESTS = "definitions/customers.sqlx", "definitions/tests.md"
AMOUNT = "SELECT /* 🛒 */ id AS order_id, customer_id, cents / 100 AS «amount»"


@pytest.mark.parametrize(
    ("file", "place", "found"),
    [
        (SALES, "query: bu‸ild", (SALES, "```sql «build»")),
        (SALES, "[[pa‸id]]", (SALES, "```sql «paid»")),
        (SALES, "query: ‸TOTALS", (SALES, "# «TOTALS»")),
        (SALES, "@sp‸ent", (SALES, "## «spent»")),
        (SALES, 'ref("raw_‸orders")', (SALES, "## «raw_orders»")),
        (SALES, 'ref("ord‸ers")', (SALES, "## «orders»")),
        (SALES, 'ref("cust‸omers")', (CUSTOMERS, "config «{»")),
        (SALES, "source: [rec‸ent", (SALES, "## «recent»")),
        (SALES, "depends_on: [rec‸ent", (SALES, "## «recent»")),
        (SALES, "[rec‸ent.amount]", (SALES, "## «recent»")),
        (SALES, "[recent.am‸ount]", (SALES, AMOUNT)),
        (SALES, "sum(r.am‸ount)", (SALES, AMOUNT)),
        (SALES, "[order_id, am‸ount]", (SALES, AMOUNT)),
        (SALES, '"am‸ount >= 0"', (SALES, AMOUNT)),
        (SALES, "🛒 */ i‸d AS", (SALES, "- {name: «id», type: INTEGER}")),
        (BEST, '"sp‸ent"', (SALES, "sum(r.amount) AS «spent»")),
        (BEST, "SELECT sp‸ent, bonus", (SALES, "sum(r.amount) AS «spent»")),
        (BEST, 'ref("to‸tals")', (SALES, "## «totals»")),
        (BEST, '["cust‸omers"]', (CUSTOMERS, "config «{»")),
        (TESTS, "am‸ount: 3", (SALES, AMOUNT)),
        (TESTS, "model: to‸tals", (SALES, "## «totals»")),
    ],
)
def test_a_definition(shop, file, place, found):
    assert shop.definition(file, place) == [found]


def test_a_name_inside_a_query_is_defined_there(shop):
    for place, marked in {
        "FROM ran‸ked": "WITH «ranked» AS",
        "spent, bo‸nus": "AS «bonus»",
    }.items():
        [(file, line)] = shop.definition(BEST, place)
        assert file == BEST and marked in line


def test_prose_has_no_definition(shop):
    assert shop.definition(SALES, "Prices a‸re") == []


def test_the_references_of_a_column_pass_through_stars_and_files(shop):
    assert shop.references(SALES, "100 AS am‸ount") == [
        (SALES, "«amount»: The price in euros"),
        (SALES, "non_null: [order_id, «amount»]"),
        (SALES, 'row_conditions: ["«amount» >= 0"]'),
        (SALES, AMOUNT),
        (SALES, "derived_from: [recent.«amount»]"),
        (SALES, "sum(r.«amount») AS spent"),
        (TESTS, "- {customer_id: 1, «amount»: 2}"),
        (TESTS, "- {customer_id: 1, «amount»: 3}"),
    ]
    assert (SALES, AMOUNT) not in shop.references(SALES, "r.am‸ount", with_definition=False)


def test_the_references_of_a_model(shop):
    assert shop.references(SALES, "## rec‸ent", with_definition=False) == [
        (SALES, "depends_on: [«recent»]"),
        (SALES, "source: [«recent», customers]"),
        (SALES, '${ref("«recent»")} AS r JOIN ${ref("customers")} USING (customer_id)'),
        (SALES, "derived_from: [«recent».amount]"),
        (TESTS, "«recent»:"),
    ]


def test_the_references_of_a_block_and_a_querydoc(shop):
    assert shop.references(SALES, "sql pa‸id") == [
        (SALES, "```sql «paid»"),
        (SALES, "WHERE [[«paid»]]"),
    ]
    assert shop.references(SALES, "# TOT‸ALS", with_definition=False) == [
        (SALES, "query: «TOTALS»")
    ]


def test_a_definition_is_found_while_another_file_is_broken(shop):
    shop.edit(TESTS, "# TESTS\n\n```yaml\n")
    assert shop.definition(BEST, '"sp‸ent"') == [(SALES, "sum(r.amount) AS «spent»")]


def test_the_symbols_of_a_file_and_of_the_project(shop):
    from lsprotocol import types

    shop.edit(SALES)
    tree = shop.ask("textDocument/documentSymbol", types.DocumentSymbolParams(shop.document(SALES)))
    assert {each.name: [child.name for child in each.children] for each in tree} == {
        "SOURCES": ["raw_orders"],
        "Sales": ["paid", "orders", "recent", "totals"],
        "TOTALS": ["customer_id", "spent", "doubled"],
    }
    found = shop.ask("workspace/symbol", types.WorkspaceSymbolParams("Custom"))
    assert [(each.name, shop.name(each.location.uri), each.kind) for each in found] == [
        ("customers", CUSTOMERS, types.SymbolKind.Class),
        ("customer_id", SALES, types.SymbolKind.Field),
    ]
