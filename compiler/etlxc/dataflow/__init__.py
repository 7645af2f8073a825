"""The one analysis of SQL: which columns a statement gives, and what each is computed from.

It is a function of a statement's tree and of the columns of the tables that the statement names.
The lineage pass applies it to a whole run. The diff applies it to two versions of one node, and
compares the results.

Start at `statements.StatementTracer`, which hands queries to `queries.trace_query`.
"""
