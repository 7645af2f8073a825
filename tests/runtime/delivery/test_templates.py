import pytest

from runtime.parts import exports
from support import item


def render(project, template, query, path="page.html"):
    keys = {"text_template": True, "template": "page", "data_sql": ["q"], "path": path}
    block = f"```html page\n{{{{range .q.data}}}}{template}{{{{end}}}}\n```\n"
    return project.run(exports(item("e", {"q": query}, **keys) + block)).nodes["OUT.e"]


@pytest.mark.parametrize(
    ("template", "value", "html", "text"),
    [
        ("{{.v}}<br />", "'<b> & c'", "&lt;b&gt; &amp; c<br />", "<b> & c<br />"),
        ('[{{.v}}{{.absent}}{{index . "absent"}}]', "NULL", "[]", "[]"),
        ("{{.v}}", "'<no value>'", "&lt;no value&gt;", "<no value>"),
        ('{{.v}} {{printf "%.1f" .v}}', "12345678.50", "12345678.50 12345678.5", None),
        ("{{.v}}", "1e6::DOUBLE", "1000000", None),
        (
            '{{.v}} {{date "2 Jan" .v}} {{.v.Format "06"}}',
            "DATE '2020-01-02'",
            "2020-01-02 2 Jan 20",
            None,
        ),
        ('{{date "2 Jan 15h" .v}}', "'2020-01-02 23:00:00'", "2 Jan 23h", None),
        (
            "{{toJson .v}}",
            "[DATE '2020-01-02', NULL]",
            "[&#34;2020-01-02&#34;,null]",
            '["2020-01-02",null]',
        ),
    ],
)
def test_values_print_as_people_expect(project, template, value, html, text):
    for path, expected in (("page.html", html), ("page.txt", text or html)):
        assert render(project, template, f"SELECT {value} AS v", path).message == ""
        assert (project.root / path).read_text().strip() == expected


@pytest.mark.parametrize(
    ("template", "query"),
    [
        ("{{.v.upper}}", "SELECT 'a' AS v"),
        ('{{fail "no"}}', "SELECT 1"),
        ("{{.v}}", "SELECT error('no')"),
    ],
)
def test_a_failure_keeps_the_old_page(project, template, query):
    page = project.write("page.html", "old")
    assert render(project, template, query).status == "failed"
    assert page.read_text() == "old"
