import json

import pytest

from etlx_plan.text import CredentialHole
from etlx_plan.walk import find_all
from support import etl, item, section

SECRET = "made-up-s3cret"


@pytest.mark.parametrize(
    "keys",
    [
        {"load_conn": f"postgres:host=h password={SECRET} dbname=d"},
        {"load_conn": f"postgres:host=h password='{SECRET} too'"},
        {"load_conn": f"postgres://ann:{SECRET}@h/d"},
        {"load_conn": f"ATTACH 'ducklake:postgres:password={SECRET}' AS lake"},
        {"load_before_sql": f"ATTACH 'host=h password={SECRET}' AS p (TYPE postgres)"},
        {"load_before_sql": f"ATTACH 'e.duckdb' AS e (ENCRYPTION_KEY '{SECRET}')"},
        {"load_before_sql": f"CREATE OR REPLACE SECRET (TYPE s3, KEY_ID 'k', SECRET '{SECRET}')"},
        {"load_conn": f"postgres://ann:a/{SECRET}@h/d"},
        {"load_conn": f'mysql:host=h password="one {SECRET}"'},
        {"load_before_sql": f"PRAGMA add_parquet_key('k', '{SECRET}')"},
        {"load_before_sql": f"COPY t TO 'a' (ENCRYPTION_CONFIG {{footer_key_value: '{SECRET}'}})"},
        {"load_before_sql": f"CREATE SECRET (TYPE postgres, PASSWORD $${SECRET}$$)"},
        {"load_before_sql": f"SET s3_secret_access_key = '{SECRET}'"},
        {"load_before_sql": f"FROM 'https://ann:{SECRET}@example.com/a.csv'"},
        {
            "file": f"https://example.com/a.csv?token={SECRET}&x=1",
            "load_before_sql": "FROM '<file>'",
        },
    ],
)
def test_a_typed_credential_is_only_in_its_hole(project, keys):
    own = {"database": f"postgres:password={SECRET}", "api_token": SECRET}
    page = item("p", text_template=True, template="{{ .conf }}", path="conf.txt")
    text = etl(item("a", load_sql="CREATE TABLE t AS SELECT 1", **keys, **own))
    plan = project.compile(text + section("EXPORTS", page))
    assert any(SECRET in hole.value for hole in find_all(CredentialHole, plan))

    def without_holes(record):
        return None if record.get("hole") == "credential" else record

    elsewhere = json.loads((project.root / "plan.json").read_text(), object_hook=without_holes)
    assert SECRET not in json.dumps(elsewhere)
    assert sorted(project.codes()) == ["W107"] * 3 + ["W123"]  # `database` is only metadata
    assert SECRET not in repr(project.diagnostics())
    assert SECRET not in project.command("etlxc", "show", "plan.json").stdout


def test_a_credential_from_the_environment_gets_no_warning(project):
    text = etl(a="SELECT 1", connection="postgres:host=@HOST password=@ENV.PW")
    assert project.compile(text).variables == ("HOST", "PW")
    assert project.codes() == []


def test_a_dollar_in_a_password_is_no_variable(project):
    plan = project.compile(etl(a="SELECT 1", connection="postgres:host=$HOST password=a-$WORD"))
    assert plan.variables == ("HOST",)
    assert {hole.value for hole in find_all(CredentialHole, plan)} == {"a-$WORD"}


def test_a_credential_in_an_inactive_item_gets_the_warning_too(project):
    off = item("off", active=False, load_conn=f"postgres:password={SECRET}")
    assert project.codes(etl(off, a="SELECT 1")) == ["W107"]


@pytest.mark.parametrize("text", ["API token: the key in use.", "The token 'N/A' means none."])
def test_prose_about_credentials_stays_whole(project, text):
    plan = project.compile(etl(item("a", load_sql="SELECT 1", description=text, details=text)))
    assert (plan.nodes[0].description, plan.nodes[0].metadata) == (text, {"details": text})
    assert project.codes() == []
