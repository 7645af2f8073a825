"""Translate BigQuery SQL to DuckDB's, with BigQuery's meaning or not at all.

sqlglot parses the text, but its printer is not used: it prints what it does not know, and often
with DuckDB's meaning. Here each kind of node needs a rule, and each function a row in a table.

| Module | Holds |
|---|---|
| `translator` | What the resolve pass calls |
| `parsing`, `mistakes` | Statements as trees, and those that are certainly invalid |
| `printer`, `values` | The table of rules, and translated expressions |
| `statements`, `changes`, `routines`, `blocks` | The rules for statements |
| `queries`, `set_operations`, `ordering`, `tables`, `pivots` | The rules for queries |
| `scopes`, `pseudo_columns` | What a name or a `*` stands for in a query |
| `expressions`, `comparisons`, `calls` | The rules for expressions |
| `functions`, `aggregates` | The tables of functions |
| `numbers`, `floats`, `casts`, `dates`, `strings`, `json_text` | Forms that go by type or text |
| `fingerprint` | FarmHash in SQL |
| `guards` | The checks for NaN and for the fields of structs |

A column's type is seldom known at compile time. So a form asks DuckDB with `typeof` and
`cast_to_type`, which it settles before it reads a row.
"""
