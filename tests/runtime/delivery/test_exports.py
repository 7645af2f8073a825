import sys

import pytest

from etlx_exec.errors import UsageError
from runtime.delivery.parts import action, actions, exports, outcome, succeeded
from support import item, section

COPY = "COPY (SELECT 1 AS n) TO '<fname>'"


def page(template, **keys):
    return item("page", **{"text_template": True, "template": template, "path": "p.txt"} | keys)


def rendered(project, text, name="p.txt"):
    succeeded(outcome(project, text, date="2024-05-15"))
    return (project.root / name).read_text()


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"path": "a_YYYYMM.csv"}, "out/a_202405.csv"),
        ({"fname": "<table>.csv", "table": "sales"}, "out/sales.csv"),
        ({"file": "@ENV.ROOT/a.csv"}, "a.csv"),
    ],
)
def test_where_an_export_goes(project, monkeypatch, keys, name):
    monkeypatch.setenv("ROOT", str(project.root))
    text = exports(item("e", export_sql=COPY, **keys), path="out")
    assert rendered(project, text, name) == "n\n1\n"


def test_tmp_prefix_changes_only_the_log(project):
    text = exports(item("e", export_sql=COPY, path="a.csv", tmp_prefix="static/"))
    saving = "CREATE TABLE log AS FROM read_json('<fname>')"
    text += section("LOGS", connection="duckdb:w.duckdb", save_log_sql=saving)
    assert rendered(project, text, "a.csv") == "n\n1\n"
    assert ("static/a.csv",) in project.query("SELECT fname FROM log")


def test_a_template_is_a_block_a_file_or_the_text(project):
    source = "{{.title | upper}} {{.q.success}} [{{.q.msg}}] {{range .q.data}}{{.n}}{{end}}"
    project.write("pages/p.tmpl", source)
    keys = {"data": {"title": "sales"}, "data_sql": "q", "blocks": {"q": "SELECT 7 AS n"}}
    block = page("text", **keys) + f"```txt text\n{source}\n```\n"
    for each in (block, page("pages/p.tmpl", **keys), page(source, **keys)):
        assert rendered(project, exports(each)).strip() == "SALES true [] 7"


def test_conf_is_the_document_and_is_carried_only_if_used(project):
    parts = ("metadata.runs_as", "__order", "shared", "page.metadata.owner", "page.own")
    source = "{{.conf.__order}}" + "".join(f"|{{{{.conf.OUT.{part}}}}}" for part in parts)
    text = exports(page(source, owner="ann", blocks={"own": "FROM a"}), blocks={"shared": "FROM b"})
    found = [each.strip() for each in rendered(project, text).split("|")]
    assert found == ["[OUT]", "EXPORTS", "[page]", "FROM b", "ann", "FROM a"]
    assert project.compile(exports(page("{{.x}}"))).conf is None


@pytest.mark.parametrize("name", ["p.txt", "p.html", "p.xml"])
def test_dates_and_variables_in_a_template(project, monkeypatch, name):
    value = '<"{{1}}">' if name == "p.txt" else "&lt;&#34;{{1}}&#34;&gt;"
    monkeypatch.setenv("V", '<"{{1}}">')
    source = '<table>{YYYY} {!YYYY} YYYY $V @ENV.V {{print "@ENV.V" "{MM}"}} {{.d}}</table>'
    text = rendered(project, exports(page(source, path=name, data={"d": "@ENV.V"})), name)
    assert text == f"<table>2024 {{YYYY}} YYYY $V {value} {value}05 {value}</table>"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("é {{.a | uper}}", "'uper' not defined"),
        ("é {{$x}}", "undefined variable"),
        ("{{end}}", ""),
    ],
)
def test_a_template_that_does_not_parse_is_an_error_at_its_line(project, line, cause):
    text = exports(page("text") + f"```html text\nfine\n{line}\nfine\n```\n")
    [error] = project.diagnostics(text)
    assert (error.code, error.source) == ("E701", line)
    assert cause in error.label
    assert "error[E701]" in project.command("etlxc", "compile").stderr


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"path": "a.pdf", "export_sql": COPY}, "E103"),
        ({"path": "a.csv"}, "E102"),
        ({"path": "a.txt", "template": "{{.x}}"}, "E102"),
        ({"path": "a.xlsx", "template": "t.xlsx"}, "E102"),
        ({"text_template": True, "template": "{{.x}}"}, "E102"),
        ({"text_template": True, "template": "none", "path": "a"}, "E201"),
        ({"text_template": True, "template": "{{.x}}", "path": "s3://b/a"}, "E101"),
        ({"text_template": True, "template": "{{.x}}", "path": "a", "export_sql": COPY}, "E101"),
    ],
)
def test_faults_in_an_export(project, keys, code):
    assert project.codes(exports(item("e", **keys))) == [code]


def test_missing_extras_are_reported_before_anything_runs(project, monkeypatch):
    for module in ("openpyxl", "fsspec", "paramiko", "s3fs"):
        monkeypatch.setitem(sys.modules, module, None)
    book = item("book", path="b.xlsx", mapping=[{"sheet": "S", "sql": "SELECT 1"}])
    server = {"host": "127.0.0.1", "target": "a"}
    params = {"ftp": server, "sftp": server, "s3": {"bucket": "b", "key": "a"}}
    uploads = (action(f"{kind}_upload", title=kind, source="a", **params[kind]) for kind in params)
    with pytest.raises(UsageError) as raised:
        project.run(exports(item("e", export_sql=COPY, path="a"), book) + actions(*uploads))
    for extra in ("xlsx", "transfer", "sftp", "s3"):
        assert f"pip install 'etlxc[{extra}]'" in str(raised.value)
    assert not (project.root / "a").exists()
