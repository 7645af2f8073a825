import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from etlxc.cache import folder as module
from etlxc.cache.folder import open_folder
from etlxc.cache.versions import installation


@pytest.fixture
def folder(project):
    return open_folder(project.root)


def test_it_is_for_its_owner_alone(folder, cache_folder):
    folder.write("a", b"text")
    assert folder.read("a") == b"text"
    modes = [path.stat().st_mode & 0o777 for path in (cache_folder, *cache_folder.iterdir())]
    assert modes == [0o700, 0o600]


@pytest.mark.parametrize("mode", [0o750, 0o705, 0o720])
def test_a_folder_that_others_can_use_is_ignored(project, folder, cache_folder, mode):
    cache_folder.chmod(mode)
    assert open_folder(project.root) is None


def test_another_users_folder_is_ignored(project, folder, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert open_folder(project.root) is None


def test_it_is_never_in_the_project(project, tmp_path, monkeypatch):
    (tmp_path / "link").symlink_to(project.root)
    for home in (project.root / ".cache", tmp_path / "link"):
        monkeypatch.setenv("XDG_CACHE_HOME", str(home))
        assert open_folder(project.root) is None
    assert not [*project.root.iterdir()]


def test_a_link_to_another_folder_is_ignored(project, tmp_path, cache_folder):
    (tmp_path / "private").mkdir(mode=0o700)
    cache_folder.parent.mkdir()
    cache_folder.symlink_to(tmp_path / "private")
    assert open_folder(project.root) is None


def test_a_relative_setting_means_the_default(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    open_folder(project.root).write("a", b"")
    assert (tmp_path / ".cache/etlxc/a").exists()


def test_a_folder_that_cannot_be_made_or_written_is_a_miss(project, folder, cache_folder):
    cache_folder.rmdir()
    cache_folder.write_text("a file")
    folder.write("a", b"text")
    folder.trim()
    assert (folder.read("a"), open_folder(project.root)) == (None, None)


def test_damage_is_a_miss(folder, cache_folder):
    folder.write("a", b"text")
    whole = (cache_folder / "a").read_bytes()
    for damaged in (b"", whole[:-1], whole + b" ", whole[:-1] + b"T", bytes(len(whole))):
        (cache_folder / "a").write_bytes(damaged)
        assert folder.read("a") is None
    (cache_folder / "b").write_bytes(whole)
    assert folder.read("b") is None


def test_the_files_used_longest_ago_go_first(folder, cache_folder, monkeypatch):
    monkeypatch.setattr(module, "MOST_BYTES", 2**20)
    for age, name in enumerate("dcba"):
        folder.write(name, bytes(400_000))
        os.utime(cache_folder / name, (1000 - age, 1000 - age))
    folder.read("a")
    folder.trim()
    assert sorted(path.name for path in cache_folder.iterdir()) == ["a", "d"]


def test_a_reader_never_sees_half_a_write(folder):
    contents = [bytes([number]) * 200_000 for number in range(4)]

    def use(content):
        folder.write("a", content)
        folder.trim()
        return folder.read("a")

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, contents * 25)) <= set(contents)


def test_another_version_of_a_library_is_another_installation(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    before = installation()
    (tmp_path / "data.csv").touch()
    assert installation() == before
    (tmp_path / "sqlglot-99.0.dist-info").mkdir()
    assert installation() != before


def test_an_edit_to_the_compiler_is_another_installation(tmp_path, monkeypatch):
    (tmp_path / "stand_in/passes").mkdir(parents=True)
    (tmp_path / "stand_in/passes/emit.py").write_text("one")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("etlxc.cache.versions._OWN_PACKAGES", ["stand_in"])
    before = installation()
    (tmp_path / "stand_in/passes/emit.py").write_text("three")
    assert installation() != before
