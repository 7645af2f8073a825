"""Diagnostics and their fixes."""

import pytest

from support import etl

pytestmark = pytest.mark.extra
SALES, BEST = "definitions/sales.md", "definitions/best.sqlx"


def test_unsaved_text_breaks_another_file_until_it_is_closed(shop):
    shop.replace(SALES, "## totals", "## sums")
    assert shop.codes() == {BEST: ["E503"]}
    [found] = shop.diagnostics[BEST]
    assert '«${ref("totals")}»' in shop.marked(BEST, found.range)
    assert (found.severity, found.source) == (1, "etlxc")
    shop.close(SALES)
    shop.wait(lambda: not shop.diagnostics)


def test_a_file_that_was_never_saved_is_compiled(shop):
    shop.edit("definitions/new.sqlx", 'config {type: "view"}\nSELECT nothing FROM ${ref("best")}')
    assert shop.codes() == {"definitions/new.sqlx": ["W401"]}


def test_a_range_may_cover_several_lines(shop):
    shop.replace(BEST, '${ref("totals")}', "${ref(\n1 +\n)}")
    [found] = shop.diagnostics[BEST]
    assert "«${ref(\n1 +\n)}»" in shop.marked(BEST, found.range)


def test_a_save_adds_those_of_check_and_an_edit_takes_them_away(shop):
    shop.replace(BEST, "doubled - spent", "no_such_function(spent)")
    assert shop.codes() == {}
    shop.save(BEST)
    shop.wait(lambda: shop.diagnostics)
    assert shop.codes() == {BEST: ["E601"]}
    shop.edit("definitions/tests.md")  # this only opens it
    assert shop.codes() == {BEST: ["E601"]}
    shop.replace(BEST, "no_such_function", "abs")
    assert shop.codes() == {}


def test_a_change_on_disk_is_found_without_a_notification(shop):
    shop.replace(BEST, "ORDER BY spent", "ORDER BY 1")
    (shop.root / "definitions/customers.sqlx").unlink()
    shop.wait(lambda: SALES in shop.diagnostics)


@pytest.mark.parametrize(
    ("old", "wrong", "right"),
    [
        ("query: build", "query: biuld", "query: build"),
        ("depends_on:", "depend_on:", None),
        ("customer_id, cents /", "customer_id, cnts /", None),
        ('ref("orders")', 'ref("ordrs")', None),
        ("[recent.amount]", "[recent.amont]", None),
        ("[recent.amount]", "[customers.country]", None),
        ("[recent.amount]", "[recent.amount, customers.country]", None),
        (" [recent.amount]", " customers.country", None),
        (" [recent.amount]", "\n  - x.y\n  - recent.amount\n  - x.z", "\n  - recent.amount"),
        ("[recent.amount]", '["x.y"]', '["recent.amount"]'),
    ],
)
def test_a_fix_removes_its_problem(shop, old, wrong, right):
    expected = shop.text(SALES).replace(old, right or old, 1)
    shop.replace(SALES, old, wrong)
    found = next(each for each in shop.diagnostics[SALES] if shop.fixes(SALES, each.range))
    assert shop.edited(shop.fixes(SALES, found.range)[0].edit) == {SALES: expected}


def test_derived_from_gains_an_input_or_loses_all(shop):
    for sql, listed in {
        "sum(r.amount * r.order_id)": "recent.amount, recent.order_id",
        "1": "",
    }.items():
        shop.edit(SALES, (shop.root / SALES).read_text().replace("sum(r.amount)", sql))
        [fix] = shop.fixes(SALES, shop.diagnostics[SALES][0].range)
        shop.edit(SALES, shop.edited(fix.edit)[SALES])
        assert f"derived_from: [{listed}]" in shop.text(SALES) and shop.codes() == {}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_positions_hold_with_any_text_and_line_ends(project, encoding):
    from editor import Editor, abilities

    sql = "CREATE TABLE b AS SELECT '😀é\u2028\f' AS s, größe, größen FROM a"
    text = (
        etl(a="CREATE TABLE a AS SELECT '😀' AS x, 1 AS größe")
        + "## b\n```yaml\nload_sql: q\n```\n"
    )
    project.write("pipeline.md", "\ufeff" + f"{text}```sql q\n{sql}\n```\n".replace("\n", "\r\n"))
    with Editor(project.root, capabilities=abilities(encoding)) as editor:
        editor.replace(
            "pipeline.md", r"'\ud83d\ude00' AS x, 1 AS gr\u00f6\u00dfe", "'😀' AS x, 1 AS größe"
        )
        [found] = editor.diagnostics["pipeline.md"]
        assert editor.marked("pipeline.md", found.range).endswith("größe, «größen» FROM a")
        [(_, line)] = editor.definition("pipeline.md", "AS s, ‸größe")
        assert line.endswith('1 AS «größe»"')
        renamed = editor.rename("pipeline.md", "AS s, größe‸", "size")["pipeline.md"]
        assert renamed == editor.text("pipeline.md").replace("größe,", "size,").replace(
            'größe"', 'size"'
        )
