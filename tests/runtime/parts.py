"""Pieces of documents that several of these tests use."""

from support import section

ENDLESS = "SELECT count(*) AS n FROM range(10000000000000) WHERE hash(range) = 1"
# For a before hook: tells a test that the step has begun.
SAY_STARTED = "COPY (SELECT 1) TO 'started.csv'"
ATTACH_SQLITE = "ATTACH 's.db' AS DB (TYPE SQLITE)"


def logs(title="LOG", table="run_log", **metadata):
    return section(
        title,
        runs_as="LOGS",
        connection="duckdb:w.duckdb",
        save_log_sql=f"INSERT INTO {table} BY NAME FROM read_json('<fname>')",
        save_on_err_patt="(?i)table.+does not exist",
        save_on_err_sql=f"CREATE TABLE {table} AS FROM read_json('<fname>')",
        **metadata,
    )


def scripts(*items, title="S", connection="duckdb:w.duckdb"):
    return section(title, *items, runs_as="SCRIPTS", connection=connection)


def exports(*items, connection="duckdb:"):
    return section("OUT", *items, runs_as="EXPORTS", connection=connection)


def statuses(result):
    """Each node's status, by its id less the section."""
    return {id.rpartition(".")[2]: node.status for id, node in result.nodes.items()}


def tables(project, database="w.duckdb"):
    return [name for (name,) in project.query("SHOW TABLES", database)]
