import json
import os

import pytest

from etlx_exec import UsageError
from runtime.parts import logs, scripts
from support import etl, item

pytestmark = pytest.mark.usefixtures("warehouse")


def state(project):
    return "".join(path.read_text() for path in project.root.glob(".etlx/**/*.json*"))


@pytest.mark.parametrize("value", ["made-up-value", "o'neil", "1"])
def test_a_value_is_in_no_output_and_no_state(project, value):
    document = etl(a="SELECT error('login @ENV.PW')", b="CREATE TABLE t AS SELECT '@ENV.PW'")
    project.compile(document + logs())
    done = project.command("etlx-exec", "plan.json", "--json", env={"PW": value})
    events = [json.loads(line) for line in done.stdout.splitlines()]
    [failed] = [event for event in events if event["event"] == "node" and event["node"] == "S.a"]
    assert failed["message"].startswith("Invalid Input Error: login ***\n")
    assert failed["sql"][-1] == "SELECT error('login @ENV.PW')"
    everything = done.stdout + done.stderr + state(project) + str(project.query("FROM run_log"))
    assert f"login {value}" not in everything
    assert value == "1" or value[2:] not in everything
    assert project.query("FROM t") == [(value,)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT error(url_encode('@ENV.PW'))",
        "SELECT error(replace('@ENV.PW', '''', ''''''))",
        "SELECT error(to_json('@ENV.PW'))",
        f"SELECT '{'x' * 200}@ENV.PW' || nope",
        "SELECT '@ENV.PW'::INTEGER",
        "FROM '@ENV.PW.csv'",
        "get_dyn_queries[g]",
    ],
)
def test_no_spelling_of_a_value_gets_out(project, sql):
    generator = "SELECT 'SELECT error($$' || '@ENV.PW' || '$$)' AS query"
    document = scripts(item("a", {"g": generator}, script_sql=sql))
    result = project.run(document, environment={"PW": "zq'x /é\"\\zq"})
    assert result.exit_status == 1
    assert "zq" not in repr(result) + state(project)


def test_a_value_that_cannot_stand_bare_is_refused_unseen(project):
    result = project.run(etl(a="SELECT 1 LIMIT @ENV.N"), environment={"N": "1; DROP TABLE zq"})
    assert "must be a number or a name" in result.nodes["S.a"].message
    assert "zq" not in repr(result)


def test_all_missing_variables_of_the_selected_nodes_are_reported_first(project):
    document = etl(a="CREATE TABLE a AS SELECT 1", b="SELECT '@ENV.ONE'", c="SELECT '@ENV.TWO'")
    with pytest.raises(UsageError, match=r"(?s)ONE is not set.*S\.b.*TWO is not set.*S\.c"):
        project.run(document)
    assert project.query("SHOW TABLES") == []
    assert project.run(only="a").exit_status == 0


def test_dot_env_fills_gaps_and_never_wins(project, monkeypatch):
    monkeypatch.setenv("ONE", "real")
    project.write(".env", "\ufeffTWO='a #b$c'\r\nexport ONE=file\r\nTHREE=${ONE}\r\n")
    project.run(etl(a="CREATE TABLE t AS SELECT '@ENV.ONE', '@ENV.TWO', '@ENV.THREE'"))
    assert project.query("FROM t") == [("real", "a #b$c", "${ONE}")]
    assert "TWO" not in os.environ


def test_a_line_of_dot_env_that_cannot_be_read_is_refused_unseen(project):
    project.write(".env", "ONE=1\n\nTWO='zq\n")
    with pytest.raises(UsageError, match=r"\.env: line 3 ") as refusal:
        project.run(etl(a="SELECT '@ENV.ONE'"))
    assert "zq" not in str(refusal.value)


@pytest.mark.parametrize("exists", [False, True])
def test_the_state_folder_is_for_its_owner_alone(project, exists):
    if exists:
        (project.root / ".etlx").mkdir()
        (project.root / ".etlx").chmod(0o755)
    project.run(etl(a="SELECT 1"))
    assert (project.root / ".etlx").stat().st_mode & 0o777 == 0o700


def test_the_words_of_an_address_stay_readable(project):
    sql = "SELECT error('password authentication failed: ' || '@ENV.DSN'[-9:])"
    result = project.run(etl(a=sql), environment={"DSN": "host=/none password=zq-long-zq"})
    assert "password authentication failed: ***\n" in result.nodes["S.a"].message


def test_ordinary_values_leave_a_message_readable(project):
    sql = "SELECT error('no product in this database'), '@ENV.DIR', '@ENV.STAGE'"
    result = project.run(etl(a=sql), environment={"DIR": "/data/in", "STAGE": "production"})
    assert "no product in this database" in result.nodes["S.a"].message


def test_each_part_of_a_password_that_broke_a_whole_url_is_masked(project):
    sql = "SELECT error('port ' || split_part('@ENV.DSN', '/', 3)[-4:] || ', path Jvq7')"
    result = project.run(etl(a=sql), environment={"DSN": "postgres://ann:Zqx9/Jvq7@db/shop"})
    assert "port ***, path ***" in result.nodes["S.a"].message


def test_a_secret_in_the_given_file_is_not_kept_and_resume_asks_for_it(project):
    url = "https://ann:made-up-word@files.invalid/a.csv?sig=made-up-proof"
    document = etl(a="CREATE TABLE t AS SELECT '<file>' FROM 'later.csv'")
    assert project.run(document, file=url).exit_status == 1
    project.write("later.csv", "a\n1\n")
    for other in (None, url.replace("a.csv", "b.csv")):
        with pytest.raises(UsageError, match=r"ann:\*\*\*@files.*give that --file again"):
            project.run(resume=True, file=other)
    assert project.run(resume=True, file=url).exit_status == 0
    assert project.query("FROM t") == [(url,)]
    assert "made-up" not in state(project)
