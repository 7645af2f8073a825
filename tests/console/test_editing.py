import pytest

from support import etl, item

pytestmark = pytest.mark.extra

DSN = "postgres:host=127.0.0.1 password=made-up-word"
ONE = etl(a="CREATE TABLE a AS SELECT 1 AS x, 2 AS y", b="CREATE TABLE b AS SELECT y FROM a")
TWO = ONE.replace("2 AS y", "3 AS y")


def test_saving_keeps_each_version_with_its_diff(site):
    id = site.create("/pipelines/new", name="p", source="\ufeff" + ONE.replace("\n", "\r\n"))
    assert site.create(f"/pipelines/{id}/edit", source=TWO, base=1, note="y is 3 now") == 2
    assert [site.registry.pipelines.source(id, n) for n in (1, 2)] == [ONE, TWO]
    page = site.read(f"/pipelines/{id}/versions/2")
    assert "data S.a changed" in page
    assert "Affected further on S.b" in page
    assert "y is 3 now 1 data" in site.read(f"/pipelines/{id}/versions")
    assert "2 AS y" in site.read(f"/pipelines/{id}/edit", restore=1)


def test_errors_and_checks_save_nothing(site, project):
    path = f"/pipelines/{site.add(project, ONE)}/edit"
    assert "invalid SQL" in site.refusal(path, source=ONE.replace("SELECT y", "SELECT ("), base=1)
    assert "data S.a changed" in site.refusal(path, 200, source=TWO, base=1, check="yes")
    assert "the same as version 1" in site.refusal(path, source=ONE, base=1)
    assert "Paste or write" in site.refusal(path, source=" \n", base=1)
    assert site.registry.pipelines.get(1).version == 1


def test_an_edit_from_an_older_version_overwrites_nothing(site, project):
    path = f"/pipelines/{site.add(project, ONE)}/edit"
    site.post(path, source=TWO, base=1)
    page = site.refusal(path, 409, source=ONE + "My words.", base=1)
    assert "Someone saved version 2" in page
    assert "3 AS y" in page
    assert "My words." in page
    assert site.registry.pipelines.get(1).version == 2


@pytest.mark.parametrize(
    "keys", [{"load_conn": DSN}, {"load_conn": DSN, "active": False}, {"database": DSN}]
)
def test_a_typed_password_is_not_saved(site, keys):
    source = etl(item("a", load_sql="SELECT 1", **keys), b="SELECT 1")
    assert "credential in the document" in site.refusal("/pipelines/new", name="p", source=source)
    assert site.registry.pipelines.all() == []


def test_a_project_folder_is_compiled_and_run_in_place(site, project):
    project.write("-models/main.md", ONE)
    project.write("click.py", "raise SystemExit('a file of the project was imported')")
    form = {"from": "folder", "folder": f" {project.root}/ ", "entry": "-models"}
    id = site.create("/pipelines/new", name="p", **form)
    project.write("-models/main.md", TWO)
    assert site.run(id).status == "ok"
    assert project.query("FROM b") == [(2,)]
    assert site.create(f"/pipelines/{id}/edit", base=1) == 2


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("sales", "full path"),
        ("{}/none", "no folder"),
        ("{}", "no pipeline.md"),
        ("/\0", "no folder"),
    ],
)
def test_a_wrong_folder_is_explained(site, project, folder, cause):
    form = {"from": "folder", "folder": folder.format(project.root)}
    assert cause in site.refusal("/pipelines/new", name="p", **form)


def test_a_folders_old_version_can_be_read_and_restored(site, project):
    id = site.add(project, ONE, in_folder=True)
    project.write("pipeline.md", TWO)
    site.post(f"/pipelines/{id}/edit", base=1)
    assert "2 AS y" in site.read(f"/pipelines/{id}/versions/1/sql")
    assert "plan of version 1" in site.read(f"/pipelines/{id}/edit", restore=1)
    assert site.create(f"/pipelines/{id}/edit", base=2, restore=1) == 3
    site.run(id)
    assert project.query("FROM b") == [(2,)]
    assert (project.root / "pipeline.md").read_text() == TWO


@pytest.mark.parametrize(
    ("first", "second"), [("1 AS x, 2 AS y", "1 AS x"), ("1 AS x", "1 AS x, 2 AS y")]
)
def test_restoring_a_version_that_the_table_still_fits_breaks_nothing(site, project, first, second):
    def text(columns):
        return etl(
            item(
                "t",
                load_sql=f"INSERT INTO t BY NAME SELECT {columns}",
                load_on_err_match_patt="Table .* does not exist",
                load_on_err_match_sql=f"CREATE TABLE t AS SELECT {columns}",
            )
        )

    path = f"/pipelines/{site.add(project, text(first))}/edit"
    site.run(1)
    site.save_anyway(path, source=text(second), base=1)
    site.run(1, date="2024-05-16")
    assert site.create(path, source=text(first), base=2, restore=1) == 3
    assert "break" not in site.read("/pipelines/1/versions/3")
    assert site.run(1, date="2024-05-17").status == "ok"
    # The table does not fit the second version, however often that is restored.
    assert "1 breaking change" in site.refusal(path, 409, source=text(second), base=3, restore=2)


def test_a_warning_is_asked_about_once(site, project):
    path = f"/pipelines/{site.add(project, ONE)}/edit"
    warned = ONE + item("c", load_sql="SELECT 1", depends_on=["absent"])
    assert "It has 1 warning. Save anyway" in site.refusal(path, 409, source=warned, base=1)
    assert site.save_anyway(path, source=warned, base=1) == 2
    assert site.create(path, source="Words.\n\n" + warned, base=2) == 3


def test_the_example_runs(site):
    from etlx_console.tools import example

    assert "A first pipeline" in site.read("/pipelines/new", **{"from": "example"})
    id = site.create("/pipelines/new", name="p", source=example())
    assert site.run(id).status == "ok"


def test_names(site, project):
    site.add(project, ONE, name="Café")
    path = f"/pipelines/{site.add(project, ONE)}/name"
    assert "already" in site.refusal(path, name=" CAFE\u0301 ", was="p")
    for wrong in ("", "a\0b", "x" * 81):
        assert "1 to 80" in site.refusal(path, name=wrong, was="p")
    site.post(path, name="q", was="p")
    assert "renamed" in site.refusal(path, 409, name="r", was="p")


def test_deleting_keeps_the_data_and_never_hands_it_to_another(site, project):
    id = site.add(project, ONE)
    run = site.run(id)
    site.post(f"/pipelines/{id}/delete", name="p")
    site.read(f"/pipelines/{id}", 404)
    site.read(f"/runs/{run.id}", 404)
    assert (site.data / f"pipelines/{id}/w.duckdb").exists()
    assert site.add(project, ONE) != id


def test_text_changes_name_their_line():
    from etlx_console.web.text_diff import changed_lines

    text = "\n".join("abcdefghijk")
    expected = ["@@ line 3", " c", " d", " e", "-f", "+F", " g", " h", " i"]
    assert changed_lines(text, text.replace("f", "F")) == expected
    assert changed_lines("a\na", "a\na\na") == ["@@ line 1", " a", " a", "+a"]
    assert changed_lines(text, text) == []
