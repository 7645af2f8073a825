"""The page's lists agree with the plan: lineage, unchecked tables and undescribed columns."""

import json
import re

import networkx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from browser import expect
from compiler.passes.link.test_gates import GATED
from compiler.views.pages import first_cells, page_of_plan
from etlx_plan.storage import read_plan, to_json
from support import ROOT, etl, examples, item, section

pytestmark = pytest.mark.extra
STORE = "duckdb:w.duckdb"
LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 390, "height": 800}


@pytest.fixture
def publish(project):
    return lambda text: page_of_plan(project.compile(text), project.root)


def create(name, query):
    return f"CREATE TABLE {name} AS {query}"


def region(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def listed(page, title):
    return sorted(region(page, title).get_by_role("link").all_text_contents())


def fan_out():
    """`base` has 5 readers, and 52 more tables below those."""
    direct = {f"d{n}": create(f"d{n}", "SELECT x FROM base") for n in range(5)}
    below = {f"e{n}": create(f"e{n}", f"SELECT x FROM d{n % 5}") for n in range(52)}
    base = item("base", load_sql=create("base", "SELECT x FROM raw"), description="Long. " * 300)
    return etl(base, **direct, **below)


def test_a_table_that_is_only_counted_or_cross_joined_has_its_readers_downstream(page, publish):
    queries = {
        "base": "SELECT 1 AS x",
        "other": "SELECT 2 AS y",
        "copied": "SELECT x FROM base",
        "copied_again": "SELECT x FROM copied",
        "counted": "SELECT y, (SELECT count(*) FROM base) AS n FROM other",
        "crossed": "SELECT y FROM other CROSS JOIN base",
        "a": "SELECT n FROM counted",
        "b": "SELECT y FROM crossed",
        "c": "SELECT count(*) AS n FROM b",
    }
    url = publish(etl(**{name: create(name, query) for name, query in queries.items()}))
    below = sorted(queries.keys() - {"base", "other"})
    page.goto(f"{url}#table/base")
    expect(page.get_by_role("heading", name="Downstream 7")).to_be_visible()
    assert listed(page, "Downstream") == below
    expect(page.locator(".card")).to_have_count(8)
    page.goto(f"{url}#node/S.base")
    expect(page.locator("h1")).to_have_text("S.base")
    assert listed(page, "Downstream") == [f"S.{name}" for name in below]


def test_a_rule_is_on_what_its_own_query_reads(page, publish):
    validated = item(
        "loaded",
        load_sql=create("loaded", "SELECT x FROM outside"),
        load_validation=[{"type": "throw_if_empty", "sql": "FROM control", "msg": "None."}],
    )
    tables = {name: create(name, "SELECT 1 AS x") for name in ("control", "fixed", "lookup")}
    rule = item(
        "known",
        query="SELECT count(*) FROM fixed WHERE x IS NULL",
        fix_quality_err="UPDATE fixed SET x = (SELECT max(x) FROM lookup, defaults)",
    )
    url = publish(etl(validated, **tables) + section("QUALITY", rule, connection=STORE))
    page.goto(f"{url}#quality")
    expect(page.locator("td:nth-child(2) a")).to_have_text(["control", "fixed"])
    unchecked = ["defaults", "loaded", "lookup", "outside"]
    expect(first_cells(region(page, "Tables with no rule"))).to_have_text(unchecked)
    page.goto(f"{url}#tables?only=no-rule")
    expect(first_cells(page)).to_have_text(unchecked)
    page.goto(f"{url}#table/loaded")
    expect(page.locator("h1")).to_have_text("loaded")
    assert listed(page, "Upstream") == ["outside"]


def test_a_released_plan_says_that_its_rules_are_approximate(page, tmp_path):
    plans = map(read_plan, map(str, sorted(ROOT.glob("tests/released/**/plan.json"))))
    plan = next(plan for plan in plans if any(n.kind == "data_quality" for n in plan.nodes))
    page.goto(f"{page_of_plan(plan, tmp_path)}#quality")
    expect(page.locator(".notice")).to_contain_text("Compile again")
    expect(page.locator("td:nth-child(2) a").first).to_be_visible()


def test_inherited_blank_and_unknown_descriptions_are_shown(page, publish):
    columns = {"told": "It is told.", "blank": " \n"}
    first = item("a", materialize="table", query="SELECT 1 AS told, 2 AS blank", columns=columns)
    copy = item("b", materialize="table", query="SELECT told FROM a", columns={"told": " "})
    page.goto(publish(etl(first, copy, c=create("c", "FROM 'in.csv'"))) + "#dictionary")
    unknown = page.get_by_role("group", name="Tables with unknown columns")
    expect(unknown.get_by_role("link")).to_have_text(["c", "in.csv"])
    page.get_by_label("No description").check()
    expect(first_cells(page)).to_have_text(["a.blank"])
    page.get_by_label("No description").uncheck()
    expect(page.locator("tr", has=page.get_by_text("inherited"))).to_contain_text(["b.told"])
    page.get_by_label("Inherited description").check()
    expect(first_cells(page)).to_have_text(["b.told"])


def test_a_narrow_window_lists_all_that_is_upstream_and_downstream(page, publish):
    page.set_viewport_size(PHONE)
    page.goto(f"{publish(fan_out())}#table/base")
    expect(page.locator(".panel")).to_contain_text("1 table upstream, 57 downstream")
    expect(page.get_by_role("heading", name="Downstream 57")).to_be_visible()
    expect(region(page, "Downstream").get_by_role("link")).to_have_count(57)
    expect(region(page, "Downstream").get_by_text("direct")).to_have_count(5)
    assert listed(page, "Upstream") == ["raw"]
    assert page.locator(".card.focus .head b").bounding_box()["height"] >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_flows_into_is_in_view_on_a_laptop(page, publish):
    said = {"description": "Long. " * 300, "formula": "a + " * 100, "owner": "finance"}
    total = " + ".join(f"c{n}" for n in range(20))
    field = item("x", {"select": f"SELECT {total} AS x", "from": "FROM raw"}, **said)
    text = fan_out().replace("SELECT x FROM raw", "[[Q]]") + section("Q", field, is_query=True)
    page.set_viewport_size(LAPTOP)
    page.goto(f"{publish(text)}#table/base/x")
    flows = page.locator(".facts > div", has_text="Flows into 57 columns")
    expect(flows).to_be_in_viewport(ratio=1)


def test_columns_of_unknown_origin_may_be_downstream(page, publish):
    url = publish(
        etl(
            a=create("a", "SELECT 1 AS x"),
            b=create("b", "SELECT y FROM a, 'one.csv', 'two.csv'"),
            c=create("c", "PIVOT a ON x"),
            d=create("d", "SELECT y FROM 'one.csv', 'two.csv'"),
        )
    )
    page.goto(f"{url}#table/a/x")
    expect(page.locator(".facts > div", has_text="May also").locator("a")).to_have_text(
        ["b.y", "c"]
    )


def test_filters_are_in_the_address(page, publish):
    url = publish(fan_out())
    page.goto(f"{url}#tables")
    entries = page.evaluate("history.length")
    page.get_by_label("Filter").fill("D1 &?")
    page.get_by_label("No owner").check()
    assert (page.url, page.evaluate("history.length")) == (
        f"{url}#tables?q=D1+%26%3F&only=no-owner",
        entries,
    )
    page.get_by_label("Filter").fill("d1")
    page.reload()
    expect(page.get_by_label("No owner")).to_be_checked()
    expect(first_cells(page)).to_have_text(["d1"])
    page.get_by_role("link", name="Tables").click()
    expect(first_cells(page)).to_have_count(59)
    page.go_back()
    expect(first_cells(page)).to_have_text(["d1"])


def test_back_keeps_what_was_unfolded_and_scrolled(page, publish):
    page.set_viewport_size(LAPTOP)
    page.goto(f"{publish(fan_out())}#table/base/x")
    page.get_by_role("button", name="Draw all").click()
    page.locator(".panel").get_by_role("button", name="Show more").click()
    last = page.locator(".panel").get_by_role("link", name="e9.x")
    last.click()
    expect(page.locator("h1")).to_have_text("e9")
    page.go_back()
    expect(last).to_be_in_viewport()
    expect(last).to_be_focused()
    expect(page.locator(".card")).to_have_count(59)


def test_a_gate_is_in_no_list_and_paths_go_through_it(page, publish):
    url = publish(GATED)
    rules = [f"QUALITY.r{n}" for n in range(17)]
    page.goto(url)
    expect(first_cells(page)).to_have_count(36)
    page.locator('[data-node="T.m3"]').hover()
    expect(page.locator(".node.lit")).to_have_count(19)
    page.locator('[data-node="T.m3"]').click()
    after = page.locator(".facts > div", has_text="Runs after")
    after.get_by_role("button").click()
    assert sorted(after.get_by_role("link").all_text_contents()) == sorted([*rules, "S.s"])
    assert listed(page, "Upstream") == sorted([*rules, "S.s"])
    expect(page.locator(".card")).to_have_count(19)
    page.goto(f"{url}#node/QUALITY.r0")
    expect(page.get_by_role("heading", name="Downstream 17")).to_be_visible()
    page.goto(f"{url}#node/after%20QUALITY.r16")
    expect(page.locator("h1")).to_have_text("Not found")
    expect(page.get_by_role("heading", name="Similar")).to_have_count(0)


# Each gives the columns `x` and `y`, from the tables {0} and {1}.
QUERIES = (
    "SELECT x, y FROM {0}",
    "SELECT a.x, count(*) AS y FROM {0} a CROSS JOIN {1} b GROUP BY ALL",
    "SELECT x, (SELECT count(*) FROM {1}) AS y FROM {0}",
    "SELECT 1 AS x, 2 AS y WHERE EXISTS (SELECT 1 FROM {0})",
    "SELECT a.x, b.y FROM {0} a JOIN {1} b ON a.x = b.x",
    "FROM {0}",
)


@st.composite
def pipelines(draw):
    """Tables `t0`, `t1`, ... of which the first two are outside. Some items write two tables."""
    names, items, rules = ["t0", "t1"], [], []

    def earlier():
        return draw(st.sampled_from(names))

    def query():
        return draw(st.sampled_from(QUERIES)).format(earlier(), earlier())

    def new():
        names.append(f"t{len(names)}")
        return names[-1]

    for number in range(draw(st.integers(1, 6))):
        check = {"type": "throw_if_empty", "sql": f"FROM {earlier()}", "msg": "Empty."}
        keys = {"load_validation": [check]} if draw(st.booleans()) else {}
        first, second = query(), query()
        match draw(st.sampled_from(["model", "view", "two", "staged"])):
            case "model":
                said = draw(st.sampled_from(["", " ", "Described."]))
                checks = {"assertions": {"non_null": ["x"]}} if keys else {}
                keys = {"materialize": "table", "query": first, "columns": {"x": said}, **checks}
                keys["table"] = new()
            case "view":
                keys["load_sql"] = f"CREATE VIEW {new()} AS {first}"
            case "two":
                keys["load_sql"] = f"{create(new(), first)}; {create(new(), second)}"
            case "staged":
                counted = create(new(), "SELECT count(*) AS x, 1 AS y FROM stage")
                keys["load_sql"] = f"CREATE TEMP TABLE stage AS {first}; {counted}"
        items.append(item(f"i{number}", **keys))
    for number in range(draw(st.integers(0, 2))):
        fix = f"UPDATE {earlier()} SET y = (SELECT count(*) FROM {earlier()})"
        count = f"SELECT count(*) FROM {earlier()}"
        rules.append(item(f"r{number}", query=count, fix_quality_err=fix, severity="warn"))
    return etl(*items) + (section("QUALITY", *rules, connection=STORE) if rules else "")


def statements(value, is_check=False):
    """The text of each statement in a plan's JSON, and whether it is the query of a check."""
    if isinstance(value, dict) and value.get("op") == "sql":
        yield " ".join(value["sql"]), is_check
    elif isinstance(value, dict | list):
        has_check = isinstance(value, dict) and value.get("op") in ("guard", "rule")
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from statements(inner, has_check and key == "query")


def expected_lists(plan):
    """The tables come from the names in the plan's SQL, and not from its `reads` or `sources`."""
    graph, views, checked = networkx.DiGraph(), networkx.DiGraph(), set()
    for node in plan["nodes"]:
        staged = []
        for sql, is_check in statements(node["steps"]):
            names = re.findall(r"\bt\d+\b", sql)
            graph.add_nodes_from(names)
            if is_check:
                checked.update(names)
            elif "TEMP" in sql:
                staged = names
            else:
                edges = [(source, names[0]) for source in names[1:] + staged]
                graph.add_edges_from(edges)
                views.add_edges_from(edges if "VIEW" in sql else [])
    checked.update(*(networkx.ancestors(views, name) for name in checked if name in views))
    columns = {f"{d['name']}.{c['name']}": c for d in plan["datasets"] for c in d["columns"]}
    flows = networkx.DiGraph(
        (f"{source['dataset'].rpartition('.')[2]}.{source['column']}", name)
        for name, column in columns.items()
        for source in column["inputs"]
    )
    flows.add_nodes_from(columns)
    cells = ".grid td:first-child"
    lists = {
        ("tables", cells): graph,
        ("tables?only=unknown-columns", cells): [
            d["name"] for d in plan["datasets"] if "open" in d
        ],
        ("quality", f"section {cells}"): graph.nodes - checked,
        ("dictionary?only=no-description", cells): [
            name for name, column in columns.items() if not column.get("description", "").strip()
        ],
        ("dictionary?only=inherited-description", cells): [
            name for name, column in columns.items() if "description" in column.get("inherited", [])
        ],
    }
    for name in graph:
        lists[f"table/{name}", "[aria-label=Upstream] a"] = networkx.ancestors(graph, name)
        lists[f"table/{name}", "[aria-label=Downstream] a"] = networkx.descendants(graph, name)
    for name in columns:
        where = f"table/{name.replace('.', '/')}", ".facts > :first-child a"
        lists[where] = networkx.descendants(flows, name)
    return {where: sorted(names) for where, names in lists.items()}


READ_LISTS = """async (places) => {
  const lists = [];
  for (const [address, selector] of places) {
    if (location.hash !== `#${address}`) {
      location.replace(`#${address}`);
      await new Promise((done) => addEventListener("hashchange", done, { once: true }));
    }
    for (const more of document.querySelectorAll(".more:not([hidden])")) more.click();
    lists.push([...document.querySelectorAll(selector)].map((each) => each.textContent).sort());
  }
  return lists;
}"""


@settings(examples(12), suppress_health_check=list(HealthCheck))
@given(pipelines())
def test_the_lists_equal_those_found_in_the_plan_by_other_means(page, project, text):
    plan = project.compile(text)
    expected = expected_lists(json.loads(to_json(plan)))
    page.goto("about:blank")
    page.goto(page_of_plan(plan, project.root))
    shown = page.evaluate(READ_LISTS, list(map(list, expected)))
    assert dict(zip(expected, shown, strict=True)) == expected
