"""Rewrite the generator's `.sqlx` project, which is in DuckDB's SQL, in BigQuery's."""

import re

import sqlglot
from sqlglot import exp


def rewrite(folder):
    for path in folder.glob("definitions/**/*.sqlx"):
        config, _, query = path.read_text().partition("\n}\n")
        query = re.sub(r'\$\{ref\("(\w+)"\)\}', r"ref__\1", query)
        query = re.sub(r"range\((\d+)\) AS r\(i\)", r"range__\1 AS r", query)
        tree = sqlglot.parse_one(query, "duckdb")
        for remainder in reversed(list(tree.find_all(exp.Mod))):
            operands = [each.unnest() for each in remainder.iter_expressions()]
            remainder.replace(exp.Anonymous(this="MOD", expressions=operands))
        for key in tree.find_all(exp.Ordered):
            key.set("nulls_first", not key.args.get("desc"))
        query = tree.sql("bigquery", pretty=True)
        query = re.sub(r"ref__(\w+)", r'${ref("\1")}', query)
        numbers = r"(SELECT i FROM UNNEST(GENERATE_ARRAY(0, \1 - 1)) AS i)"
        path.write_text(f"{config}\n}}\n\n{re.sub(r'range__([0-9]+)', numbers, query)}\n")
