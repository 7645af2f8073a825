"""Given a project, the page shows its prose and its columns' types."""

import json

import pytest

from browser import expect
from compiler.views.pages import first_cells, page_of_project
from etlxc.cache.records import Records
from etlxc.cli.docs import document
from etlxc.views.docs.markdown import description_tree, prose_tree
from etlxc.views.docs.prose import passages_of
from support import etl, item, section

SHOP = """\
---
title: Shop
---
Above all headings.

# Overview

Read the [guide][g] **first**.

```sql example
SELECT 'an example'
```

## Terms

| Term | Meaning |
|---|---|
| Net | After *tax* |

# Outside

```yaml
runs_as: SOURCES
connection: "duckdb:w.duckdb"
```

## orders

Sent each night.

```yaml
columns: {amount: "DECIMAL(9,2)"}
```

# Build

Built each morning.

```yaml
runs_as: ETL
connection: "duckdb:w.duckdb"
```

## revenue

Before the metadata.

```yaml
description: Money in, `net` of tax.
load_sql: build
```
Between the blocks.

~~~sql
-- build
CREATE TABLE revenue AS [[Revenue]]
~~~

### Caveat

<!-- A note to self. -->
Refunds come late.

## retired

No longer true.

```yaml
active: false
```

# Revenue

One row in all.

---

## FIELDS

### total

Rounded by nobody.

```yaml
type: decimal
```

```sql select
SELECT sum(amount) AS total, count(*) AS sales FROM orders
```

[g]: https://guide.example/a?b=1&amp;c=2
"""
ORDERS, REVENUE = "duckdb:w.duckdb#main.orders", "duckdb:w.duckdb#main.revenue"


def passages(project, text=None, **options):
    return {each.title: each for each in passages_of(project.compilation(text, **options))}


@pytest.mark.parametrize("saved", [SHOP, "\ufeff" + SHOP.replace("\n", "\r\n")], ids=["lf", "crlf"])
def test_each_heading_has_its_prose_without_the_pipelines_blocks(project, saved):
    found = passages(project, saved)
    titles = ["", "Overview", "Terms", "Outside", "orders", "Build", "revenue", "Revenue", "total"]
    assert list(found) == titles
    assert (found[""].tree, found["Outside"].tree) == ([["p", "Above all headings."]], [])
    assert found["Overview"].tree[-1][-1] == ["code", "SELECT 'an example'\n"]
    assert found["Revenue"].tree == [["p", "One row in all."]]
    assert found["revenue"].tree == [
        ["p", "Before the metadata."],
        ["p", "Between the blocks."],
        ["h4", "Caveat"],
        ["p", "Refunds come late."],
    ]
    assert found["orders"].datasets == [ORDERS]
    assert found["Build"].nodes == found["revenue"].nodes == ["Build.revenue"]
    assert found["Revenue"].datasets == found["revenue"].datasets == [REVENUE]
    assert found["total"].columns == [(REVENUE, "total")]


def test_a_folder_gives_its_documents_and_not_its_templates(project):
    report = item("report", text_template=True, template="report.md", path="out.txt")
    project.write("definitions/a.md", "# Glossary\n\nWords.")
    project.write("definitions/b.md", section("X", report, runs_as="EXPORTS"))
    project.write("report.md", "# Report\n\nFor {{ .who }}.")
    assert list(passages(project)) == ["Glossary"]


def test_the_command_shows_prose_that_the_plan_does_not_hold(project):
    secrets = "See postgres://ann:made-up-one@db/x\n\n```yaml\npassword: made-up-two\n```\n\n"
    project.write("pipeline.md", SHOP.replace("## Terms", secrets + "## Terms"))
    plan = project.command("etlxc", "compile").stdout
    html = project.command("etlxc", "docs", "-o", "-").stdout
    for prose in ("Refunds come late.", "DECIMAL(38,2)"):
        assert prose in html
        assert prose not in plan
    for hidden in ("made-up", "A note to self", "No longer true"):
        assert hidden not in html
    project.write("pipeline.md", SHOP.replace("come late", "come early"))
    assert "Refunds come early." in project.command("etlxc", "docs", "-o", "-").stdout


@pytest.mark.parametrize(
    "text",
    [
        *("# of orders", "> 0", "1. Quarter", "- 5 or less", "from ~5 to ~10", "a_b * c_d"),
        *("[a]: b", "price*qty*rate", "count(*) over count(*)", "in/*.csv or in/**/*.gz"),
        *("t.*, u.*", "a=1&region=2&notes;"),
    ],
)
def test_a_description_of_one_line_keeps_its_signs(text):
    [[_, *parts]] = description_tree(text)
    assert "".join(parts) == text


def test_emphasis_and_addresses_are_kept():
    [[_, *parts]] = prose_tree("(*a*) **b.** [c](https://x.example/?a=1&region=2&amp;d) &lt;")
    assert parts[:4] == ["(", ["em", "a"], ") ", ["strong", "b."]]
    assert (parts[5][1]["href"], parts[6]) == ("https://x.example/?a=1&region=2&d", " <")


@pytest.mark.parametrize(
    "text",
    ["*a **b " * 700 + "c" + " b** a*" * 700, ">" * 40 + " a", "- " * 40 + "a", "*a _b c* " * 200],
    ids=["emphasis", "quotes", "lists", "signs"],
)
def test_markup_of_absurd_shape_stays_text(text):
    assert prose_tree(f"{text.strip()}<!-- private -->") == [["p", text.strip()]]


@pytest.mark.parametrize(
    "text",
    [
        "kept <!-- private\n\nprivate --> too",
        "kept <!-- private\n- private\n-->",
        "<div>kept\n<!-- private\n\nprivate -->",
        "kept\n\n<!-- private, and never closed",
        "kept ` <!-- private\n```\nprivate\n```\n-->",
        "`<!-- kept -->` <!-- private -->",
        "```html\n<!-- kept -->\n```\n<!-- private -->",
        "- ```html\n  <b>kept\n  ```\n\n<!-- private -->",
    ],
)
def test_a_comment_is_left_out_unless_it_is_code(text):
    shown = json.dumps(prose_tree(text))
    assert "kept" in shown
    assert "private" not in shown


def test_a_password_is_masked_wherever_prose_repeats_it(project):
    text = SHOP.replace("Sent each night.", "Sign in to postgres with made-up-1.")
    text += '\n# Notes\n\nUse "host=db password=made-up-1" or `password=postgres here`.'
    assert passages(project, text)["orders"].tree == [["p", "Sign in to postgres with ***."]]


@pytest.mark.extra
def test_prose_and_types_are_beside_what_they_describe(page, project):
    url = page_of_project(project, SHOP)
    page.goto(url)
    guide = page.get_by_role("link", name="guide")
    expect(guide).to_have_attribute("href", "https://guide.example/a?b=1&c=2")
    expect(page.locator(".prose td em")).to_have_text("tax")
    expect(first_cells(page)).to_have_text(["Build.revenue"])
    expect(page.locator(".grid code")).to_have_text("net")

    page.goto(f"{url}#table/revenue/total")
    expect(page.locator("article h3")).to_have_text(["total", "revenue", "Revenue"])
    expect(page.locator("article").first).to_contain_text("Rounded by nobody.")
    expect(page.locator("td:nth-child(2) code")).to_have_text(["DECIMAL(38,2)", "BIGINT"])
    expect(page.locator(".facts > div", has_text="Declared type")).to_contain_text("decimal")
    page.goto(f"{url}#node/Build.revenue")
    expect(page.locator("article h3")).to_have_text(["Build", "revenue", "Revenue"])

    page.get_by_role("combobox").fill("each night")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Document")
    page.locator("article").get_by_role("link", name="orders").click()
    expect(page.locator("article")).to_contain_text("Sent each night.")


@pytest.mark.extra
def test_a_type_that_check_doubts_is_not_shown(page, project):
    text = etl(a="COPY (SELECT 1 AS x) TO 'a.csv'", b="CREATE TABLE b AS SELECT x FROM 'a.csv'")
    page.goto(f"{page_of_project(project, text)}#table/b")
    expect(page.locator("td:nth-child(2)")).to_have_text([""])


@pytest.mark.extra
def test_markdown_holds_no_html_no_script_and_loads_nothing(page, project):
    text = (
        "<script>document.title = 'ran'</script>\n\n"
        "<img src=logo.png onerror=alert(1)> <b>tag</b> &lt;i&gt; **strong**\n"
        "[one](javascript:alert(1)) [two]( JaVaScRiPt:alert(1)) [three](java&#115;cript:alert(1))\n"
        "<javascript:alert(1)> [four](data:text/html,x) [five](//host.example) [six](file:///x)\n"
        "![chart](https://host.example/chart.png) ![local](logo.png) [here](#tables)\n"
    )
    loader = item("a", load_sql="CREATE TABLE a AS SELECT 1", description=text)
    front_matter = f"---\ndescription: {json.dumps(text)}\n---\n"
    url = page_of_project(project, f"{front_matter}{text}\n{etl(loader)}{text}")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    for address, copies in {"pipeline": 3, "document": 2, "table/a": 2}.items():
        page.goto(f"{url}#{address}")
        expect(page.locator(".prose strong")).to_have_count(copies)
        expect(page.locator(".prose").filter(has_text="<b>tag</b> <i>")).to_have_count(copies)
        tags = page.locator(".prose *").evaluate_all("all => all.map(each => each.localName)")
        links = page.locator(".prose a").evaluate_all("all => all.map(each => each.href)")
        assert set(tags) == {"p", "strong", "a"}
        assert set(links) == {"https://host.example/chart.png", f"{url}#tables"}
    assert requests == [url]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Between the blocks.", "Between the [blocks][g]."),
        ("# Overview\n", "# Overview\n\nA line that moves all below it.\n"),
        ("# Build\n", "# Make\n"),
        ("https://", "https://www."),
        ("CREATE TABLE revenue", "CREATE TABLE income"),
    ],
)
def test_after_an_edit_the_prose_is_that_of_a_first_compile(project, old, new):
    assert old in SHOP
    records = Records()
    document(project.compilation(SHOP, records=records))
    edited = document(project.compilation(SHOP.replace(old, new), records=records))
    assert edited.passages == passages_of(project.compilation())


def test_after_an_edit_the_page_compiles_no_other_item(project):
    items = [item(name, load_sql=f"CREATE TABLE {name} AS SELECT 1 AS x") for name in "abc"]
    text, records = etl(*(each + "Some prose.\n\n" for each in items)), Records()
    document(project.compilation(text, records=records))
    compilation = project.compilation(
        text.replace("b AS SELECT 1", "b AS SELECT 2"), records=records
    )
    assert [each.nodes for each in document(compilation).passages[1:]] == [
        ["S.a"],
        ["S.b"],
        ["S.c"],
    ]
    assert [job.is_done for job in compilation.analysis.jobs.members] == [False, True, False]
