"""Write a project of random models, in the form that one tool reads."""

import argparse
import json
from pathlib import Path

from models import TYPES, kind_of, random_models, with_references

STORE = "warehouse.duckdb"


def _about(name):
    return f"The {name.replace('_', ' ')}, as the finance team reports it."


def _path(folder, model, suffix):
    return f"{folder}/layer{model.layer}/{model.name}{suffix}"


def _heading(title, keys, **blocks):
    lines = [title, "", "```yaml metadata", *(f"{k}: {v}" for k, v in keys.items()), "```", ""]
    for name, sql in blocks.items():
        lines += ["```sql", f"-- {name}", with_references(sql), "```", ""]
    return "\n".join(lines)


def _steps(models, query_of):
    yield _heading("# BUILD", {"runs_as": "ETL", "connection": f'"duckdb:{STORE}"'})
    for model in models:
        block = f"make_{model.name}"
        keys = {"description": _about(model.name), "table": model.name, "transform_sql": block}
        sql = f'CREATE OR REPLACE TABLE "<table>" AS\n{query_of(model)}'
        yield _heading(f"## {model.name}", keys, **{block: sql})


def inline(models):
    return {"pipeline.md": "\n".join(_steps(models, lambda model: model.query()))}


def querydocs(models):
    parts = [*_steps(models, lambda model: f"[[QUERY_{model.name}]]")]
    for model in models:
        parts.append(_heading(f"# QUERY_{model.name}", {"is_query": "true"}))
        for name, sql in model.columns.items():
            keys = {"name": name, "description": _about(name), "type": TYPES[kind_of(name)]}
            lead, clauses = ("SELECT", model.clauses) if name == "id" else (",", {})
            parts.append(_heading(f"## {name}", keys, select=f"{lead} {sql} AS {name}", **clauses))
    return {"pipeline.md": "\n".join(parts)}


def dataform(models):
    settings = "defaultProject: bench\ndefaultLocation: EU\ndefaultDataset: main\n"
    files = {
        "workflow_settings.yaml": settings,
        "package.json": json.dumps({"dependencies": {"@dataform/core": "3.0.62"}}),
    }
    for model in models:
        columns = ",\n".join(f'    {name}: "{_about(name)}"' for name in model.columns)
        keys = f'type: "table",\n  description: "{_about(model.name)}",\n  columns: {{\n{columns}'
        query = model.query(r'${ref("\1")}')
        files[_path("definitions", model, ".sqlx")] = f"config {{\n  {keys}\n  }}\n}}\n\n{query}\n"
    return files


def dbt(models):
    project = {"name": "bench", "profile": "bench", "models": {"+materialized": "table"}}
    target = {"type": "duckdb", "path": STORE, "threads": 1}
    # JSON is YAML.
    files = {
        "dbt_project.yml": json.dumps(project | {"flags": {"send_anonymous_usage_stats": False}}),
        "profiles.yml": json.dumps({"bench": {"target": "dev", "outputs": {"dev": target}}}),
    }
    described = []
    for model in models:
        files[_path("models", model, ".sql")] = model.query(r"{{ ref('\1') }}")
        columns = [{"name": name, "description": _about(name)} for name in model.columns]
        described.append(
            {"name": model.name, "description": _about(model.name), "columns": columns}
        )
    return files | {"models/schema.yml": json.dumps({"version": 2, "models": described})}


def sqlmesh(models):
    config = {
        "gateways": {"local": {"connection": {"type": "duckdb", "database": STORE}}},
        "model_defaults": {"dialect": "duckdb"},
        "disable_anonymized_analytics": True,
    }
    files = {"config.yaml": json.dumps(config)}
    for model in models:
        columns = ", ".join(f"{name} = '{_about(name)}'" for name in model.columns)
        keys = f"name bench.{model.name}, kind FULL, column_descriptions ({columns})"
        files[_path("models", model, ".sql")] = f"MODEL ({keys});\n" + model.query(r"bench.\1")
    return files


def sqlbuild(models):
    project = f"""name = "bench"
adapter = "duckdb"
default_target = "dev"
connections.local.database = "{STORE}"
targets.dev = {{ connection = "local", schema = "main" }}
"""
    files = {"sqlbuild_project.toml": project}
    for model in models:
        columns = ",\n".join(f'  {name} (description "{_about(name)}")' for name in model.columns)
        keys = f'materialized table,\ndescription "{_about(model.name)}",\ncolumns (\n{columns}\n)'
        query = model.query(r'__ref("\1")')
        files[_path("models", model, ".sql")] = f"MODEL (\n{keys}\n);\n\n{query}\n"
    return files


def script(models):
    statements = (
        f"CREATE OR REPLACE TABLE {model.name} AS\n{model.query()};\n" for model in models
    )
    return {"pipeline.sql": "\n".join(statements)}


FORMS = {
    "etlx": querydocs,
    "etlx-inline": inline,
    "dataform": dataform,
    "dbt": dbt,
    "sqlmesh": sqlmesh,
    "sqlbuild": sqlbuild,
    "sql": script,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=FORMS, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--rows", type=int, default=1000, help="the rows of each source")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    models = random_models(options.models, options.seed, options.rows)
    for name, text in FORMS[options.format](models).items():
        (options.out / name).parent.mkdir(parents=True, exist_ok=True)
        (options.out / name).write_text(text)


if __name__ == "__main__":
    main()
