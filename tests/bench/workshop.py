"""The installations and generated projects that the benchmarks time."""

import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import bigquery

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "build" / "bench"
UV = Path(sys.executable).with_name("uv")


def remover(folder, *patterns):
    def remove():
        for path in (path for pattern in patterns for path in folder.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    return remove


def _environment(name, *requirements, python=sys.executable):
    folder = FOLDER / name
    if not folder.exists():
        subprocess.run([UV, "venv", "-q", "--python", python, folder], check=True)
    install = [UV, "pip", "install", "-q", "--compile-bytecode", "--python", folder / "bin/python"]
    subprocess.run([*install, *requirements], check=True)
    return folder / "bin"


class Workshop:
    def __init__(self, generator, seed, sqlbuild=None):
        self._generator, self._seed, self._sqlbuild = generator, seed, sqlbuild
        remover(FOLDER, "projects")()
        (FOLDER / "projects").mkdir(parents=True)

    @cached_property
    def bin(self):
        """etlxc as a user has it: from a wheel, with compiled bytecode."""
        return _environment("etlxc", "--reinstall-package", "etlxc", f"{ROOT}[offline,lsp]")

    @cached_property
    def dbt(self):
        packages = ("dbt-core==1.12.0", "dbt-duckdb", "duckdb<2")
        return _environment("dbt", "--only-binary", ":all:", *packages) / "dbt"

    @cached_property
    def sqlbuild(self):
        if self._sqlbuild:
            return self._sqlbuild.absolute()
        packages = ("--only-binary", ":all:", "sqlbuild==0.183.0")
        return _environment("sqlbuild", *packages, python=">=3.12") / "sqb"

    @cached_property
    def node_modules(self):
        packages = ("@dataform/cli@3.0.69", "@dataform/core@3.0.62")
        options = ("--silent", "--ignore-scripts", "--no-audit", "--prefix", FOLDER / "dataform")
        subprocess.run(["npm", "install", *options, *packages], check=True)
        return FOLDER / "dataform" / "node_modules"

    def folder(self, name):
        folder = FOLDER / "projects" / name
        folder.mkdir()
        return folder

    def project(self, form, models, rows=1000):
        folder = FOLDER / "projects" / f"{form}-{models}-{rows}"
        if not folder.exists():
            options = {"models": models, "rows": rows, "seed": self._seed}
            options["format"] = "dataform" if form == "bigquery" else form
            arguments = [f"--{name}={value}" for name, value in options.items()]
            subprocess.run(
                [sys.executable, self._generator, *arguments, "--out", folder], check=True
            )
            if form == "bigquery":
                bigquery.rewrite(folder)
            elif form == "dataform":
                with (folder / "workflow_settings.yaml").open("a") as settings:
                    settings.write("dialect: duckdb\n")
        return folder

    def compile(self, folder):
        call = [self.bin / "etlxc", "compile", "--no-cache", "-o", "plan.json"]
        subprocess.run(call, cwd=folder, check=True)
        return folder
