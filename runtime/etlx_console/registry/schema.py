"""The registry's tables, and the migrations between its formats."""

import sqlite3
from pathlib import Path

from etlx_console.errors import Refused

APPLICATION_ID = int.from_bytes(b"ETLX")

# The script at index N turns format N into format N + 1. Never edit a released one: add another.
# Ids are never reused, since they name folders and links. Times are ISO 8601 in UTC.
MIGRATIONS = [
    """
    CREATE TABLE pipelines (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL,
        folder TEXT NOT NULL,
        entry TEXT NOT NULL,
        version INTEGER NOT NULL
    );
    CREATE TABLE versions (
        pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
        number INTEGER NOT NULL,
        saved_at TEXT NOT NULL,
        note TEXT NOT NULL,
        warnings JSON_TEXT NOT NULL,
        diff JSON_TEXT,
        source TEXT NOT NULL,
        plan BLOB NOT NULL,
        PRIMARY KEY (pipeline, number)
    );
    CREATE TABLE variables (
        pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (pipeline, name)
    );
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
        cron TEXT NOT NULL,
        zone TEXT NOT NULL,
        target TEXT NOT NULL,
        days_back INTEGER NOT NULL,
        paused INTEGER NOT NULL DEFAULT 0,
        revision INTEGER NOT NULL DEFAULT 1,
        handled_until TEXT NOT NULL
    );
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline INTEGER NOT NULL REFERENCES pipelines ON DELETE CASCADE,
        version INTEGER NOT NULL,
        mode TEXT NOT NULL,
        target TEXT NOT NULL,
        date TEXT NOT NULL,
        resumes JSON_TEXT,
        job INTEGER,
        due_at TEXT NOT NULL,
        status TEXT NOT NULL,
        message TEXT NOT NULL,
        stop TEXT,
        process INTEGER,
        runtime_id TEXT NOT NULL DEFAULT '',
        started_at TEXT,
        duration REAL,
        rows INTEGER,
        UNIQUE (job, due_at)
    );
    CREATE INDEX runs_by_pipeline ON runs (pipeline, id);
    CREATE INDEX runs_by_status ON runs (status);
    CREATE TABLE results (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        node TEXT NOT NULL,
        pipeline INTEGER NOT NULL,
        mode TEXT NOT NULL,
        date TEXT NOT NULL,
        status TEXT NOT NULL,
        at TEXT NOT NULL,
        duration REAL,
        rows INTEGER,
        message TEXT NOT NULL DEFAULT '',
        validations JSON_TEXT NOT NULL DEFAULT '[]',
        sql JSON_TEXT NOT NULL DEFAULT '[]',
        UNIQUE (run, node)
    );
    CREATE INDEX results_by_node ON results (pipeline, node, mode, run);
    CREATE INDEX results_by_date ON results (pipeline, node, mode, date, run);
    """,
    # Format 1 does not say whether a failed item committed, so it is taken to have done so.
    """
    ALTER TABLE versions ADD renames JSON_TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE runs ADD refusal JSON_TEXT;
    ALTER TABLE runs ADD items JSON_TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE runs ADD left_out JSON_TEXT NOT NULL DEFAULT '[]';
    ALTER TABLE runs ADD stretch JSON_TEXT;
    ALTER TABLE runs ADD from_terminal INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE results ADD rolled_back TEXT NOT NULL DEFAULT '';
    ALTER TABLE results ADD item TEXT NOT NULL DEFAULT '';
    ALTER TABLE results ADD version INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE results ADD wrote INTEGER NOT NULL DEFAULT 0;
    UPDATE results SET
        item = node,
        version = (SELECT version FROM runs WHERE id = run),
        wrote = status NOT IN ('queued', 'blocked', 'skipped');
    DROP INDEX results_by_node;
    DROP INDEX results_by_date;
    CREATE INDEX results_by_item ON results (pipeline, item, mode, run);
    CREATE INDEX results_by_date ON results (pipeline, item, mode, date, run);
    CREATE INDEX writes_by_item ON results (pipeline, item, mode, run) WHERE wrote
    """,
]


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Bring the file to this release's format. Each step is all or nothing."""
    [owner] = connection.execute("PRAGMA application_id").fetchone()
    [found] = connection.execute("PRAGMA user_version").fetchone()
    [objects] = connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()
    if owner != APPLICATION_ID and (objects or found):
        raise Refused(f"{path} is not a console's registry")
    if found > len(MIGRATIONS):
        raise Refused(
            f"{path} has format {found}, and this release reads {len(MIGRATIONS)}: upgrade etlxc"
        )
    for number, script in enumerate(MIGRATIONS[found:], start=found + 1):
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number}"
        connection.executescript(f"BEGIN; {script}; {marks}; COMMIT")
