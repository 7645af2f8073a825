import sqlite3
from contextlib import closing

import pytest

from etlx_console.errors import Refused
from etlx_console.registry import Registry, runs, schema
from etlx_console.registry.pipelines import Draft

FORMAT = len(schema.MIGRATIONS)


@pytest.fixture
def path(tmp_path, clock):
    path = tmp_path / "registry.db"
    with closing(Registry(path)) as registry:
        registry.pipelines.add("p", Draft("text", b"plan", ()), clock())
    return path


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(statement).fetchall()


def test_a_later_release_migrates_the_file_and_an_earlier_one_refuses_it(path, monkeypatch):
    assert sql(path, "PRAGMA user_version") == [(FORMAT,)]
    with monkeypatch.context() as patch:
        later = [*schema.MIGRATIONS, "ALTER TABLE pipelines ADD team TEXT DEFAULT 'none'"]
        patch.setattr(schema, "MIGRATIONS", later)
        Registry(path).close()
    assert sql(path, "SELECT name, team FROM pipelines") == [("p", "none")]
    with pytest.raises(Refused, match=f"has format {FORMAT + 1}, and this release reads {FORMAT}"):
        Registry(path)


def test_a_failed_migration_changes_nothing(path, monkeypatch):
    broken = [*schema.MIGRATIONS, "DELETE FROM pipelines; DROP TABLE absent"]
    monkeypatch.setattr(schema, "MIGRATIONS", broken)
    with pytest.raises(Refused, match="no such table"):
        Registry(path)
    assert sql(path, "SELECT name FROM pipelines") == [("p",)]
    assert sql(path, "PRAGMA user_version") == [(FORMAT,)]


def test_other_files_are_left_alone(tmp_path):
    foreign, text = tmp_path / "foreign.db", tmp_path / "text.db"
    sql(foreign, "CREATE TABLE t (x)")
    text.write_text("These are notes, and no database.")
    for path, cause in ((foreign, "not a console's registry"), (text, "not a database")):
        before = path.read_bytes()
        with pytest.raises(Refused, match=cause):
            Registry(path)
        assert path.read_bytes() == before


def test_only_the_newest_runs_are_kept(path, clock, monkeypatch):
    monkeypatch.setattr(runs, "RUNS_KEPT", 2)
    order = runs.Order(pipeline=1, version=1, mode="run", target="all", date=clock().date())
    with closing(Registry(path)) as registry:
        _waiting, *others = [registry.runs.get(registry.runs.add(order, clock())) for _ in range(5)]
        for run in others:
            registry.runs.end(run, runs.Ending("ok"))
        assert [run.id for run in registry.runs.newest(9)] == [5, 4, 1]
