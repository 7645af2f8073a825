"""The forms for people: they stay small, and show the author's text as text and no credential."""

from html.parser import HTMLParser

import marko
import pytest

from compiler.diff.compared import compare, edited, pipeline, said, table
from etlx_plan.storage import to_json
from etlxc.diff.render.markdown import as_markdown
from etlxc.diff.render.text import as_text
from support import etl, item, section


def test_a_comment_has_the_summary_first_and_the_sql_folded(project):
    text = pipeline(m="SELECT x FROM a WHERE x > 1", r="FROM m", bystander="FROM b")
    comment = as_markdown(edited(project, text, "x > 1", "x > 2"))
    parts = ["### Plan diff: data", "1 node changed; 1 affected.", "- **data** `S.m`: the filter"]
    parts += ["```mermaid", "n0 --> n1", "- `S.r`", "<details><summary>SQL", "```diff"]
    places = [comment.index(part) for part in parts]
    assert places == sorted(places)
    assert "bystander" not in comment


class Outside(HTMLParser):
    """Collects a page's tags, and its text outside code."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self._in_code = set(), "", False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        self.text += "" if self._in_code else data


@pytest.mark.parametrize(
    "text",
    [
        "` <img src=EVIL> `",
        "\n```\n# EVIL\n</details>",
        "``` @EVIL [a](EVIL) *b* | \\",
        "\x1b[2JEVIL\u202e\r::error::x",
    ],
)
def test_the_authors_text_stays_text(project, text):
    def document(value):
        build = table(f'"m{text}"', f"SELECT '{text}{value}' AS \"c{text}\"")
        title = " ".join(text.split())
        return etl(
            item(f"m {title} m", load_sql=build, owner=text, description=text * value),
            item(f"r {title} r", load_sql=table("r", f'FROM "m{text}"'), owner=text),
        )

    diff = compare(project, document(1), document(2))
    assert len(diff.affected) == 1
    page = Outside(marko.convert(as_markdown(diff)))
    assert "EVIL" not in page.text
    assert page.tags == {"h3", "p", "ul", "li", "strong", "code", "pre", "details", "summary"}
    terminal = as_text(diff)
    assert not any(each in terminal for each in ("\x1b[2J", "\u202e", "\r", "\n::"))


def test_a_comment_fits_whatever_the_plan(project):
    def document(value):
        wide = ", ".join(f"'{'字' * 150}{value}' AS \"{'名' * 90}{n}\"" for n in range(12))
        builds = [
            item(f"{'表' * 90}{n}", load_sql=table(f"t{n}", f"SELECT {wide}".replace(", ", ",\n")))
            for n in range(40)
        ]
        readers = [
            item(
                f"{'!' * 90}{n}",
                load_sql=table(f"r{n}", f"FROM t{n % 40}"),
                owner="主" * 99 + str(n),
            )
            for n in range(120)
        ]
        return etl(*builds, *readers)

    comment = as_markdown(compare(project, document(1), document(2)))
    assert len(comment.encode()) < 65_536
    for words in ("40 nodes changed; 120 affected", "more changes", "more nodes", "more listings"):
        assert words in comment
    assert comment.count("<details>") == comment.count("</details>") == 2


@pytest.mark.parametrize(
    "text",
    [
        etl(m=table("m", "SELECT 1 AS v"), connection="postgres:host=db password=first-word"),
        etl(
            m="CREATE SECRET (TYPE s3, KEY_ID 'k', SECRET 'first-word'); COPY (SELECT 1) TO 'x.csv'"
        ),
        section(
            "A",
            item(
                "get",
                type="http_download",
                params={"url": "https://u:first-word@example.com/x", "target": "x"},
            ),
            runs_as="ACTIONS",
        ),
        section(
            "A",
            item(
                "get",
                type="ftp_download",
                params={
                    "host": "example.com",
                    "password": "first-word",
                    "source": "x",
                    "target": "x",
                },
            ),
            runs_as="ACTIONS",
        ),
    ],
    ids=["connection", "secret", "url", "setting"],
)
def test_a_changed_credential_is_a_change_and_is_never_shown(project, text):
    diff = edited(project, text, "first-word", "other-word")
    assert diff.class_ == "data"
    assert any("credential" in cause for cause in said(diff)), said(diff)
    shown = as_text(diff) + as_markdown(diff) + to_json(diff).decode()
    assert not any(word in shown for word in ("-word", b"-word".hex()))
