import json
import re
from urllib.parse import quote

import pytest

from browser import expect
from compiler.views.pages import page_of_plan
from etlxc import compile_pipeline
from etlxc.views.graph.render import graph
from support import ROOT, etl, item, section

pytestmark = pytest.mark.extra
TABS = ("pipeline", "tables", "dictionary", "owners", "quality")


@pytest.fixture(scope="module")
def taxi(tmp_path_factory):
    folder = ROOT / "fixtures/taxi"
    plan = compile_pipeline(folder / "pipeline.md", project=folder).plan
    return page_of_plan(plan, tmp_path_factory.mktemp("taxi"))


@pytest.fixture
def publish(project):
    return lambda text: page_of_plan(project.compile(text), project.root)


def lit(page, side):
    links = page.locator(f".closeup a.{side}").evaluate_all("all => all.map(a => a.hash)")
    return {"/".join(link.split("/")[-2:]).split("%2F")[-1] for link in links}


def row(page, text):
    return page.locator("tbody tr", has_text=text)


def test_it_opens_on_the_dag_and_loads_nothing(page, taxi):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(taxi)
    page.locator('[data-node="REPORT.tipping"]').click()
    expect(page.locator("h1")).to_have_text("REPORT.tipping")
    expect(page.locator("pre").first).to_contain_text("(sum(t.tip)) / (sum(t.fare)), 1) AS tip_")
    assert requests == [taxi]


def test_pointing_at_a_node_lights_its_path(page, taxi):
    page.goto(taxi)
    page.locator('[data-node="QUALITY.meter_ran"]').hover()
    names = ["month", "trips", "no_reversed_charges", "meter_ran"]
    expect(page.locator(".node.lit .label")).to_have_text(names)


def test_the_picture_zooms_drags_and_fits(page, taxi):
    page.goto(taxi)
    first, last = page.locator(".node").first, page.locator(".node").last
    for _ in range(3):
        page.get_by_label("Zoom in").click()
    expect(first).not_to_be_in_viewport()
    before, frame = first.bounding_box()["x"], page.locator(".frame").bounding_box()
    page.mouse.move(frame["x"] + 50, frame["y"] + 5)
    page.mouse.down()
    page.mouse.move(frame["x"] + 250, frame["y"] + 5, steps=2)
    page.mouse.up()
    assert first.bounding_box()["x"] == pytest.approx(before + 200, abs=1)
    page.get_by_role("button", name="Fit").click()
    expect(first).to_be_in_viewport(ratio=1)
    expect(last).to_be_in_viewport(ratio=1)


def test_a_click_on_a_column_lights_its_path_both_ways(page, taxi):
    page.goto(f"{taxi}#table/trips")
    page.locator(".card.focus").get_by_title("fare").click()
    expect(page.locator(".panel h2")).to_have_text("fare")
    assert lit(page, "up") == {"yellow_tripdata_%7BYYYY-MM%7D.parquet/fare_amount"}
    assert lit(page, "down") == {
        f"{table}/{column}"
        for table in ("tipping", "tips_%7BYYYYMM%7D.csv")
        for column in ("fares", "tip_percent")
    }
    expect(page.locator(".closeup path.up")).to_have_count(1)
    expect(page.locator(".closeup path.down")).to_have_count(4)


def test_a_link_to_a_column_can_be_shared(page, taxi):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{taxi}#dictionary")
    page.get_by_role("link", name="tipping.tip_percent").first.click()
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    link = page.evaluate("navigator.clipboard.readText()")
    assert link == f"{taxi}#table/tipping/tip_percent"
    page.goto("about:blank")
    page.goto(link)
    for fact in ("Tips as a share of fares.", "double", "100 × tips / fares", "analytics"):  # noqa: RUF001
        expect(page.locator(".panel")).to_contain_text(fact)


@pytest.mark.parametrize(
    ("address", "says"),
    [
        ("table/TRIPS/FARE", "The metered fare"),
        ("table/" + quote("duckdb:taxi.duckdb#main.trips"), "One row for each trip."),
        ("table/trips/gone", "no column named “gone”"),
        ("table/trip", "Similar"),
        ("node/gone", "no node named “gone”"),
        ("table/%E2%8", "Not found"),
        ("constructor", "Not found"),
    ],
)
def test_links_as_people_type_them_or_after_a_rename(page, taxi, address, says):
    page.goto(f"{taxi}#{address}")
    expect(page.locator("main")).to_contain_text(says)


def test_owners_and_rules(page, taxi):
    page.goto(f"{taxi}#owners")
    expect(row(page, "finance")).to_contain_text("trips (3 columns)")
    page.get_by_role("link", name="finance").click()
    names = ["trips.payment_code", "trips.fare", "trips.tip"]
    expect(page.locator("td:first-child")).to_have_text(names)
    page.get_by_role("link", name="Quality").click()
    expect(row(page, "meter_ran")).to_contain_text("Warns")
    expect(row(page, "no_reversed_charges")).to_contain_text("DELETE FROM trips WHERE fare < 0")


def test_a_filter_is_still_there_after_going_back(page, taxi):
    page.goto(f"{taxi}#dictionary")
    page.get_by_label("Filter").fill("payment_methods")
    page.get_by_label("No description").check()
    page.get_by_role("link", name="payment_methods.code").click()
    expect(page.locator("h1")).to_have_text("payment_methods")
    page.go_back()
    names = ["payment_methods.code", "payment_methods.method"]
    expect(page.locator("td:first-child")).to_have_text(names)


@pytest.mark.parametrize(
    ("query", "best"),
    [("TIP", "trips.tip"), ("passenger got", "trips.started_at"), ("anti join", "QUALITY.known")],
)
def test_search_finds_names_descriptions_and_sql(page, taxi, query, best):
    page.goto(taxi)
    page.get_by_role("combobox").fill(query)
    expect(page.get_by_role("option").first.locator("b")).to_have_text(re.compile(f"^{best}"))


def test_by_keyboard_alone(page, taxi):
    page.goto(taxi)
    page.keyboard.type("/trips.fare")
    page.keyboard.press("Enter")
    expect(page.locator(".panel h2")).to_have_text("fare")
    for key in ("Tab", "Tab", "Tab", "ArrowRight", "Enter"):  # owner, Copy link, the picture
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("tipping")
    expect(page.locator(".line.chosen")).to_be_focused()

    page.goto(f"{taxi}#pipeline")
    page.locator(".node[tabindex='0']").focus()
    for key in ("ArrowRight", "ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("LOAD.payment_methods")


def test_it_follows_the_system_theme_until_switched(page, taxi):
    light, dark = "rgb(246, 247, 249)", "rgb(14, 17, 22)"
    page.goto(taxi)
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    expect(page.locator(".box").first).to_have_css("fill", "rgb(27, 32, 41)")
    page.get_by_label("Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", light)
    expect(page.locator(".box").first).to_have_css("fill", "rgb(255, 255, 255)")


def test_text_stays_text(page, publish):
    text = "</script></title></template><!--<img src=x onerror=alert(1)> $script 100% #a/b"
    name, said = f'"{text}"', {"description": text, "owner": text}
    loader = item(
        "a < b/c", load_sql=f"CREATE TABLE {name} AS [[Q]]", tags=[text], note=text, **said
    )
    field = item("f", {"select": f"SELECT '{text}' AS {name}"}, name=text, formula=text, **said)
    rule = item("r", query=f"SELECT count(*) FROM {name}", **said)
    url = publish(
        f"---\ntitle: {json.dumps(text)}\n---\n"
        + etl(loader)
        + section("Q", field, is_query=True, **said)
        + section("QUALITY", rule, connection="duckdb:w.duckdb")
    )
    part = quote(text, safe="")
    views = [f"table/{part}/{part}", "node/S.a%20%3C%20b%2Fc", f"owner/{part}", f"search/{part}"]
    for address in (*TABS, *views):
        page.goto("about:blank")
        page.goto(f"{url}#{address}")
        expect(page.locator("main")).to_contain_text(text)
        assert "Not found" not in page.title()
        assert page.locator("img").count() == 0
        assert page.locator("script").count() == 2


def test_the_policy_allows_no_other_script(chromium, taxi):
    with chromium.new_context() as context:
        tab = context.new_page()
        tab.goto(taxi)
        with pytest.raises(Exception, match="TrustedHTML"):
            tab.evaluate("document.body.innerHTML = '<b>markup</b>'")


def test_unknown_lineage_is_shown_as_unknown(page, publish):
    url = publish(etl(a="CREATE TABLE a AS SELECT x FROM 'one.csv', 'two.csv'"))
    page.goto(f"{url}#table/a/x")
    expect(page.locator(".line.chosen")).to_contain_text("unknown origin")
    expect(page.locator(".panel .tag")).to_have_text("unknown")


def test_tables_that_feed_each_other(page, publish):
    url = publish(
        etl(
            a="CREATE TABLE a AS SELECT 1 AS __proto__",
            b="CREATE TABLE b AS FROM a",
            back="INSERT INTO a FROM b",
        )
    )
    page.goto(f"{url}#table/a/__proto__")
    expect(page.locator(".card")).to_have_count(2)
    assert lit(page, "up") == {"b/__proto__"}


def test_1000_models_show_a_part_and_the_rest_on_request(page, publish):
    readers = {f"r{n}": f"CREATE TABLE r{n} AS SELECT x FROM a" for n in range(999)}
    url = publish(etl(a="CREATE TABLE a AS SELECT 1 AS x", **readers))
    page.goto(url)
    expect(page.locator(".node")).to_have_count(1000)
    expect(page.locator("tbody tr")).to_have_count(100)
    page.locator(".grid > .more").click()
    expect(page.locator("tbody tr")).to_have_count(200)

    page.goto(f"{url}#table/a/x")
    expect(page.locator(".viewport footer")).to_contain_text("The nearest 14 of 999 tables")
    page.locator("button", has_text="Draw all").click()
    expect(page.locator(".closeup a.down")).to_have_count(999)
    expect(page.locator(".line.chosen")).to_be_in_viewport()

    page.keyboard.type("/r998")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("r998")


@pytest.mark.parametrize("font", ["Arial", "DejaVu Sans"])
def test_labels_fit_their_boxes_and_a_host_can_colour_them(page, project, font):
    names = ["W" * 60, "m" * 20, "a_rather_long_but_ordinary_model_name_2024", "DAILY_ORDERS"]
    plan = project.compile(etl(**dict.fromkeys(names, "SELECT 1")))
    style = f"<style>.build {{ --graph-stroke: red }} svg {{ --graph-font: {font} }}</style>"
    page.set_content(style + graph(plan, "svg"))
    overhang = "n => n.querySelector('.label').getBBox().width + 16 - n.children[1].getBBox().width"
    assert [node.evaluate(overhang) < 0 for node in page.locator(".node").all()] == [True] * 4
    expect(page.locator(".box").first).to_have_css("stroke", "rgb(255, 0, 0)")
