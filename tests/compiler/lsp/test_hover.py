import pytest

pytestmark = pytest.mark.extra
SALES, BEST = "definitions/sales.md", "definitions/best.sqlx"


def test_a_column_has_its_type_description_owner_and_sources(shop):
    assert shop.hover(BEST, '"sp‸ent"').split("\n\n") == [
        "`totals.spent` DOUBLE",
        "All that the customer has paid",
        "Owner: finance",
        "From `recent.amount` (aggregation)",
    ]


def test_a_type_comes_down_through_copies_or_else_from_a_check(shop):
    assert shop.hover(SALES, "WHERE order_‸id > 1").startswith("`orders.order_id` INTEGER")
    shop.replace(SALES, "cents > 0", "nonsense(cents)")
    shop.replace(SALES, "nonsense(cents)", "cents > 0")
    assert shop.hover(SALES, "r.am‸ount").startswith("`recent.amount`\n")
    shop.replace(BEST, "doubled - spent", "nonsense(spent)")
    shop.save(BEST)
    shop.wait(lambda: shop.diagnostics)
    assert shop.hover(SALES, "r.am‸ount").startswith("`recent.amount` DOUBLE\n")


def test_a_table_has_its_columns(shop):
    text = shop.hover(SALES, 'ref("raw_‸orders")')
    assert "One row for each order" in text
    assert "| cents | BIGINT | The price in cents |" in text
    assert "| amount |  | The price in euros |" in shop.hover(SALES, "depends_on: [rec‸ent]")


@pytest.mark.parametrize(
    ("file", "place", "meaning"),
    [
        (SALES, "unique_‸key", "New rows replace those with the same key"),
        (SALES, "non_‸null", "Columns that are never NULL"),
        (SALES, "materi‸alize", "One of `table`, `view`"),
        ("definitions/customers.sqlx", "unique‸Key", "Columns that are unique together"),
    ],
)
def test_a_key_has_its_meaning(shop, file, place, meaning):
    assert meaning in shop.hover(file, place)


@pytest.mark.parametrize(
    ("place", "becomes"),
    [
        ("[[pa‸id]]", "cents > 0"),
        ("@sp‸ent", "(sum(r.amount))"),
        ('$‸{ref("recent")}', '"main"."recent"'),
        ('$‸{ref("orders")}', '"main"."orders"'),
    ],
)
def test_an_insertion_shows_what_it_becomes(shop, place, becomes):
    assert shop.hover(SALES, place) == f"```sql\n{becomes}\n```"


def test_both_forms_of_an_incremental_model_are_shown(shop):
    shop.replace(SALES, "[[paid]]", "${when(incremental(), `id > 9`, `true`)}")
    assert shop.hover(SALES, "${wh‸en") == "```sql\ntrue\n```\n\n```sql\nid > 9\n```"


def test_a_description_stays_text(shop):
    shop.replace(SALES, "All that the customer has paid", '"![x](http://example.com/x.png) <b>"')
    assert r"\!\[x\](http://example.com/x.png) \<b\>" in shop.hover(BEST, '"sp‸ent"')


def test_a_line_that_was_just_typed_is_described(shop):
    shop.edit(BEST)
    shop.type(BEST, 'config {type: "view"}\nSELECT cents FROM ${ref("raw_orders")}')
    assert "Owner: billing" in shop.hover(BEST, "ce‸nts")
