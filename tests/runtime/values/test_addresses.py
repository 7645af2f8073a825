"""Values in connection strings and URLs, against servers on loopback.

No value can make a client look for another host. The drawn values hold no digit or dot; libpq is
pinned to one address; and each other address is checked, once filled, before a client sees it.
"""

import base64
import shlex
from datetime import datetime
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest
from hypothesis import example, given

from etlx_plan.delivery import Http
from etlx_plan.filling import RunValues
from etlx_plan.walk import find_all
from runtime.delivery.loopback import HOST, http_server, smtp_server
from runtime.delivery.parts import action, actions
from runtime.parts import logs
from runtime.values.drawn_values import leaks, messages, values
from servers import (  # noqa: F401
    bucket,
    mariadb,
    mariadb_server,
    postgres,
    postgres_server,
    s3_server,
)
from support import etl, examples, item, section

pytestmark = pytest.mark.extra


def filled(text, **environment):
    return RunValues(datetime.min, datetime.min, environment, "", "").fill(text)


def assert_on_loopback(address, port):
    if "://" in address:
        url = urlsplit(address)
        assert (url.hostname, url.port, url.netloc.count("@")) == (HOST, port, 1)
        assert not set(url.netloc.rpartition("@")[0]) & set("=&") and url.netloc.count(":") == 2
    else:
        settings = dict(pair.split("=", 1) for pair in shlex.split(address))
        assert (settings["host"], settings["port"]) == (HOST, str(port))


def connecting(connections, query):
    """An item for each connection, which copies a query's answer to `w.duckdb`."""
    attach = "ATTACH 'w.duckdb' AS w"
    return [
        item(f"c{n}", load_conn=each, load_before_sql=attach, load_sql=f"INSERT INTO w.t {query}")
        for n, each in enumerate(connections)
    ]


def logs_in_and_stays_secret(project, count, value):
    """Run with the right password, and then with one that the server refuses."""
    project.query("CREATE OR REPLACE TABLE t (v TEXT); DROP TABLE IF EXISTS run_log")
    result = project.run(environment={"PW": value, "V": value, "EMPTY": ""})
    assert project.query("FROM t") == [(value,)] * count, messages(result)
    for n in range(count):
        refused = project.run(only=f"c{n}", environment={"PW": value + "Zqx", "V": "", "EMPTY": ""})
        assert "password" in refused.nodes[f"S.c{n}"].message
        assert leaks(value, project, messages(refused), project.query("FROM run_log")) == []


@pytest.fixture
def pinned_postgres(postgres, monkeypatch):  # noqa: F811
    """With these set, libpq looks up no name, whatever a connection string says."""
    monkeypatch.setenv("PGHOSTADDR", HOST)
    monkeypatch.setenv("PGPORT", str(postgres.server.port))
    postgres.sql(f"CREATE ROLE {postgres.name} LOGIN SUPERUSER")
    return postgres


def set_postgres_password(database, password):
    database.sql(f"ALTER ROLE {database.name} PASSWORD $etlx${password}$etlx$")


def test_generated_passwords_reach_postgres(project, pinned_postgres):
    name, port = pinned_postgres.name, pinned_postgres.server.port
    start = f"host={HOST} port={port} user={name}"
    connections = [
        f"postgres:{start} application_name=@ENV.EMPTY password=@ENV.PW dbname={name}",
        f"postgresql://{name}:@ENV.PW@{HOST}:{port}/{name}",
        f"ATTACH 'postgres:{start} password=''@ENV.PW'' dbname={name}' AS postgres_db",
        f"'postgres://{HOST}/{name}?password=@ENV.PW&user={name}' AS postgres_db (TYPE postgres)",
    ]
    query = "FROM postgres_query('postgres_db', 'SELECT ''@ENV.V''::text')"
    project.compile(etl(*connecting(connections, query)) + logs())

    @examples(2)
    @given(values())
    @example("Zqx@Jvq/Qzk#Zqx?Jvq 'Qzk\\")
    def check(value):
        set_postgres_password(pinned_postgres, value)
        logs_in_and_stays_secret(project, len(connections), value)

    check()


def test_a_password_reaches_the_catalog_of_a_ducklake(project, pinned_postgres):
    name, password = pinned_postgres.name, "Zqx 'Jvq\\Qzk\""
    set_postgres_password(pinned_postgres, password)
    lake = f"'ducklake:postgres:user={name} password=@ENV.PW dbname={name}' AS l (DATA_PATH 'd/')"
    document = etl(a="CREATE TABLE t AS SELECT 1", connection=lake)
    result = project.run(document, environment={"PW": password})
    assert result.exit_status == 0, messages(result)


@pytest.mark.parametrize(
    ("connection", "value"),
    [
        ("postgres:@ENV.V", "user=NAME password='a/b c' dbname=NAME"),
        ("postgres:@ENV.V", f"postgresql://NAME:a%2Fb%20c@{HOST}/NAME"),
        ("postgres:@ENV.V dbname=NAME", "user=NAME password='a/b c'"),
        ("postgresql://@ENV.V", f"NAME:a%2Fb%20c@{HOST}/NAME"),
        (f"postgresql://@ENV.V@{HOST}/NAME", "NAME:a/b c"),
        (f"postgresql://NAME:@ENV.V@{HOST}/NAME", "a%2Fb%20c"),
    ],
)
def test_whole_addresses_and_encoded_passwords_work(project, pinned_postgres, connection, value):
    set_postgres_password(pinned_postgres, "a/b c")
    connection, value = (text.replace("NAME", pinned_postgres.name) for text in (connection, value))
    project.run(
        etl(a="CREATE TABLE t AS SELECT 1", connection=connection), environment={"V": value}
    )
    assert pinned_postgres.sql("TABLE t") == ["1"]


def test_generated_passwords_reach_mariadb(project, mariadb):  # noqa: F811
    name, port = mariadb.name, mariadb.server.port
    start = f"host={HOST} port={port} user={name}"
    connections = [
        f"mysql:{start} ssl_cipher=@ENV.EMPTY password=@ENV.PW database={name}",
        f'mysql:{start} password="@ENV.PW" database={name}',
        f"mysql://{name}:@ENV.PW@{HOST}:{port}/{name}",
    ]
    query = "FROM mysql_query('mysql_db', 'SELECT ''@ENV.V'' AS v')"
    plan = project.compile(etl(*connecting(connections, query)) + logs())

    @examples(3)
    @given(values(without="?\n\t"))
    @example('Zqx@Jvq/Qzk#Zqx:Jvq="Qzk \\')
    def check(value):
        for store in (store for store in plan.stores if store.kind == "mysql"):
            for password in (value, value + "Zqx"):
                assert_on_loopback(filled(store.location, PW=password, EMPTY=""), port)
        with mariadb.connect() as connection, connection.cursor() as cursor:
            cursor.execute(f"GRANT ALL ON *.* TO {name}@'{HOST}' IDENTIFIED BY %s", (value,))
        logs_in_and_stays_secret(project, len(connections), value)

    check()
    refused = project.run(only="c0", environment={"PW": "Zqx?", "V": "", "EMPTY": ""})
    assert "only in a `mysql://` URL" in refused.nodes["S.c0"].message


def test_generated_values_reach_a_web_server(project):
    with http_server() as server:
        address = f"{HOST}:{server.port}/in/@ENV.V?key=@ENV.V&last=1"
        download = action("http_download", url=f"http://ann:@ENV.V@{address}", target="a.csv")
        read = etl(a=f"FROM read_csv('http://{address}')", connection="duckdb:")
        plan = project.compile(read + actions(download))

        @examples(4)
        @given(values())
        def check(value):
            [location] = find_all(Http, plan.nodes)
            assert_on_loopback(filled(location.path, V=value), server.port)
            server.requests.clear()
            result = project.run(environment={"V": value})  # the server has no such file
            assert {request.headers["User-Agent"][:5] for request in server.requests} == {
                "etlxc",
                "duckd",
            }
            for request in server.requests:
                path, _, query = request.path.encode("latin-1").decode().partition("?")
                assert unquote(path) == f"/in/{value}"
                assert parse_qs(query) == {"key": [value], "last": ["1"]}
            login = server.requests[-1].headers["Authorization"].removeprefix("Basic ")
            assert base64.b64decode(login).decode() == f"ann:{value}"
            assert leaks(value, project, messages(result)) == []
            assert leaks(quote(value), project, messages(result)) == []

        check()


@pytest.mark.parametrize("url", ["http://@ENV.V.invalid/a.csv", "http://@ENV.V/a.csv"])
def test_a_value_cannot_end_the_host_early(project, url):
    [location] = find_all(
        Http, project.compile(actions(action("http_download", url=url, target="a")))
    )
    with pytest.raises(ValueError, match="URL's host"):
        filled(location.path, V="Zqx#")


def test_generated_secrets_and_keys_reach_s3(project, bucket):  # noqa: F811
    secret = bucket.create_secret.replace(bucket.secret, "@ENV.V")
    path = f"s3://{bucket.name}/@ENV.V"
    reads = [f"CREATE OR REPLACE TABLE t AS FROM read_csv('{path}')", f"FROM '{path}.csv'"]
    items = [item(f"r{n}", load_before_sql=secret, load_sql=sql) for n, sql in enumerate(reads)]
    project.compile(etl(*items) + logs())

    @examples(3)
    @given(values(without="?/\\\n\t"))
    @example("Zqx[Jvq]Qzk*Zqx #'")
    def check(value):
        bucket.client.put_object(Bucket=bucket.name, Key=value, Body=b"v\nright\n")
        result = project.run(environment={"V": value})
        assert [node.status for node in result.nodes.values()] == ["ok", "failed", "ok"]
        assert project.query("FROM t") == [("right",)]
        assert leaks(value, project, messages(result), project.query("FROM run_log")) == []

    check()


def test_a_mail_server_that_quotes_a_part_of_the_password(project, authority):
    authority.trust()
    with smtp_server(tls_context=authority.context()) as server:
        server.reply = "554 no mail from lain-secre"
        mail = item("m", to="bob@example.com", subject="Hello", body="Hello")
        keys = {"smtp_host": HOST, "smtp_port": server.port, "smtp_from": "ann@example.com"}
        login = {"SMTP_USERNAME": "ann", "SMTP_PASSWORD": "plain-secret"}
        [node] = project.run(section("NOTIFY", mail, **keys), environment=login).nodes.values()
    assert server.logins == ["plain-secret"]
    assert "554 no mail from ***" in node.message


@pytest.mark.parametrize(
    ("base", "path"), [("https://a.invalid", "https://a.invalid/x%23%2A"), ("in", "in/x#[*]")]
)
def test_a_name_under_a_variable_is_escaped_for_what_that_holds(project, base, path):
    plan = project.compile(etl(a="FROM read_csv(['@ENV.BASE/@ENV.V.csv', 'b/@ENV.V.csv'])"))
    [line] = plan.nodes[0].steps[0].main.operations[0].sql
    assert filled(line, BASE=base, V="x#*") == f"FROM read_csv(['{path}.csv', 'b/x#[*].csv'])"
