"""Snapshots and windows: the cases that the conformance suite does not draw."""

from datetime import UTC, datetime

import pytest

from each_store import every_store, model, only
from etlx_exec.errors import UsageError

NOW = "the run's start"


def values(*rows, names="id, v"):
    return f"FROM (VALUES {', '.join(map(str, rows))}) AS r({names})"


def snapshot(store, query, **keys):
    return store.attempt(query, "snapshot", **{"unique_key": "id"} | keys)


def versions(store, columns="id, v"):
    """Each time as its day in 2020, or as `NOW`."""

    def day(time):
        moment = time and datetime.fromisoformat(str(time))
        return moment and (moment.day if moment.year == 2020 else NOW)

    rows = store.sql(f"SELECT {columns}, valid_from, valid_to FROM m ORDER BY id, valid_from")
    return [(*values, day(start), day(end)) for *values, start, end in rows]


@every_store
def test_updated_at_dates_versions_and_they_never_overlap(store):
    def load(*rows):
        dated = f"SELECT id, v, make_date(2020, 1, d) AS changed {values(*rows, names='id, v, d')}"
        assert snapshot(store, dated, updated_at="changed") == ""

    load((1, "a", 5), (2, "b", 5), (3, "c", 5), (4, "d", 5))
    load((1, "new", 7), (2, "unseen", 5), (3, "earlier", 2))
    load((1, "new", 7), (2, "unseen", 5), (3, "earlier", 2), (4, "back", 5))
    assert versions(store) == [
        *((1, "a", 5, 7), (1, "new", 7, None), (2, "b", 5, None)),
        *((3, "c", 5, NOW), (3, "earlier", NOW, None)),
        *((4, "d", 5, NOW), (4, "back", NOW, None)),
    ]
    [(closed, _), (_, opened)] = store.sql(
        "SELECT valid_to, valid_from FROM m WHERE id = 4 ORDER BY valid_from"
    )
    assert closed < opened


@every_store
def test_a_snapshot_gains_columns_and_refuses_what_would_harm_its_history(store):
    assert snapshot(store, values((1, "a"))) == ""
    before = store.rows()
    assert "repeat a value" in snapshot(store, values((1, "a"), (1, "a")))
    assert "repeat a value" in snapshot(store, values((2, "a"), (2, "a")))
    assert "allow_empty" in snapshot(store, values((1, "a")) + " WHERE false")
    assert "no longer has the column `v`" in snapshot(store, "SELECT 1 AS id")
    checked = {"unique_key": "id", "accepted_values": {"v": ["a"]}}
    assert "v is not one of a" in snapshot(store, values((1, "b")), assertions=checked)
    assert snapshot(store, values((1, "a")), full_refresh=True) == ""
    assert store.rows() == before
    assert snapshot(store, values((1, "a", 9), names="id, v, w"), assertions=checked) == ""
    assert versions(store, "v, w") == [("a", None, NOW, NOW), ("a", 9, NOW, None)]


@only("duckdb")
@pytest.mark.parametrize(
    ("query", "keys", "cause"),
    [
        ("SELECT 1 AS id, 2 AS valid_from", {}, "rename the query's own"),
        ("SELECT 1 AS id, NULL::DATE AS d", {"updated_at": "d"}, "`d` is NULL"),
        ("SELECT 1 AS id", {"track": "absent"}, "`absent`"),
        (values((1, "a"), (1, "b")), {}, "repeat a value"),
    ],
)
def test_a_first_snapshot_that_cannot_be_continued_fails(store, query, keys, cause):
    assert cause in snapshot(store, query, **keys)


@only("duckdb")
def test_a_snapshot_keeps_its_table_from_others_and_leaves_theirs_alone(store):
    store.build(values((1, "a")), "table")
    assert "not the columns `valid_from`" in snapshot(store, values((1, "b")))
    store.sql("DROP TABLE m")
    assert snapshot(store, values((1, "a"))) == ""
    for task in ("clean", "drop"):
        with pytest.raises(UsageError, match="it is protected"):
            store.project.run(**{task: True}, all_items=True)
    assert versions(store) == [(1, "a", NOW, None)]


@only("duckdb")
def test_times_are_in_utc_and_go_forward_though_the_clock_does_not(store):
    tokyo = {"pre_operations": "SET TimeZone = 'Asia/Tokyo'"}
    zoned = "SELECT 1 AS id, '2020-01-05 03:00:00+09'::{} AS d"
    for kind in ("TIMESTAMPTZ", "VARCHAR"):
        assert snapshot(store, zoned.format(kind), updated_at="d", **tokyo) == ""
        assert store.sql("SELECT valid_from FROM m") == [(datetime(2020, 1, 4, 18),)]
        store.sql("DROP TABLE m")
    assert snapshot(store, values((1, "a")), **tokyo) == ""
    [(start,)] = store.sql("SELECT valid_from FROM m")
    assert abs(datetime.now(UTC).replace(tzinfo=None) - start).total_seconds() < 600
    store.sql("UPDATE m SET valid_from = '2999-01-01'")
    assert snapshot(store, values((1, "b"))) == ""
    first, second = datetime(2999, 1, 1), datetime(2999, 1, 1, microsecond=1)
    assert store.rows() == [(1, "a", first, second), (1, "b", second, None)]


@only("postgres", "mariadb")
def test_a_value_that_a_server_cannot_or_will_not_tell_apart_is_compared_exactly(store):
    kind, time = {"postgres": ("json", "timestamp"), "mariadb": ("varchar(9)", "datetime(6)")}[
        store.kind
    ]
    store.sql(
        f"CREATE TABLE m (id int, v {kind}, valid_from {time}, valid_to {time})",
        """INSERT INTO m VALUES (1, '"a"', '2020-01-01', NULL)""",
    )
    for text in ('"a"', '"A"', '"A"'):
        assert snapshot(store, values((1, text))) == ""
    assert versions(store, "id") == [(1, 1, NOW), (1, NOW, None)]


@every_store
def test_a_window_is_replaced_exactly(store):
    def load(day, *rows, **keys):
        rows = values((0, "2020-01-01"), *rows, names="id, day")
        sql = f"SELECT id, day::DATE AS day {rows} WHERE id > 0"
        window = "day >= DATE '{YYYY-MM-DD}' AND day < DATE '{YYYY-MM-DD}' + 1"
        item = model("m", sql, "incremental", replace_where=window, **keys)
        return store.run(item, date=day)["m"].message

    def stored():
        return [(id, str(day)) for id, day in store.rows()]

    one, two = "2020-01-01", "2020-01-02"
    assert "must be in the window" in load(one, (1, one), (2, two))
    assert load(one, (1, one), (2, one)) == load(two, (3, two)) == load(one, (4, one)) == ""
    assert "id=6" in load(two, (5, two), (6, one))
    assert stored() == [(3, two), (4, one)]
    assert load(two) == ""
    assert stored() == [(4, one)]
    assert load(two, (4, two), unique_key="id") == ""
    assert stored() == [(4, two)]


@every_store
def test_relationships_and_accepted_values_hold_on_every_store(store):
    parents = model("p", "SELECT unnest([1, NULL]) AS id")
    checked = {
        "relationships": {"parent": "p.id", "boss": "m.id"},
        "accepted_values": {"ok": [True], "day": ["2020-01-01"]},
    }

    def failed(*rows):
        names = "id, parent, boss, ok, day"
        typed = f"SELECT * REPLACE (day::DATE AS day) {values(*rows, names=names)}"
        node = store.run(model("m", typed, assertions=checked), parents)["m"]
        return {each.subject.column: each.count for each in node.validations if not each.passed}

    assert failed((1, 1, 1, True, "2020-01-01")) == {}
    bad = [(2, 7, 1, False, "2020-01-02"), (3, 7, 2, True, "2020-01-01")]
    assert failed(*bad) == {"parent": 2, "boss": 1, "ok": 1, "day": 1}
    assert [row[0] for row in store.rows()] == [1]


@only("duckdb", "sqlite")
def test_conditions_see_the_types_of_the_query(store):
    sql = "SELECT TIMESTAMP '2020-01-01' AS t, DATE '2020-01-01' AS d, 0.1::FLOAT AS f"
    checks = {
        "accepted_values": {"f": [0.1], "t": ["2020-01-01"]},
        "row_conditions": ["m.d <= current_date", "t > '2020-01-01'", "COLUMNS('t|d') = d"],
    }
    node = store.run(model("m", sql, assertions=checks))["m"]
    assert [each.count for each in node.validations] == [0, 0, 0, 1, 0], node.message


@only("duckdb", "sqlite")
def test_a_window_never_adds_a_row_that_it_will_not_find_again(store):
    for _ in range(2):
        store.build("SELECT 0.1::FLOAT AS f, '1' AS code", replace_where="f = 0.1")
    assert len(store.rows()) == 1
    message = store.attempt("SELECT 0.1::FLOAT AS f, 7 AS code", replace_where="code = '07'")
    assert "a new row is outside the window" in message


@only("duckdb", "sqlite")
def test_a_month_is_not_thirty_days(store):
    for length in ("1 MONTH", "30 DAYS", "30 DAYS"):
        assert snapshot(store, f"SELECT 1 AS id, INTERVAL {length} AS v") == ""
    assert versions(store, "id") == [(1, NOW, NOW), (1, NOW, None)]


@only("duckdb", "sqlite")
def test_a_window_may_read_a_field_of_a_struct(store):
    for n, day in enumerate((1, 2, 1)):
        store.build(f"SELECT {n} AS n, {{'d': {day}}} AS s", replace_where=f"s.d = {day}")
    assert [row[0] for row in store.rows()] == [1, 2]


@only("duckdb")
def test_a_snapshot_cannot_track_its_own_times(store):
    assert "`track` names `valid_from`" in snapshot(store, values((1, "a")), track="valid_from")
