"""Every key that the compiler reads. To add one, add its row here and describe it in the manual.

`Keys` reads only what this table lists for a site, and `unused_keys` judges whatever else was
written there. `X` in a row stands for each step of an ETL item.
"""
# ruff: noqa: E501

import re
from collections.abc import Iterator, Mapping
from functools import cache

from etlxc.passes.declare.sites import (
    ANYWHERE,
    HEADINGS,
    JOB_ITEMS,
    JOB_SECTIONS,
    SECTIONS,
    Key,
)
from etlxc.passes.declare.sites import Site as S

STEPS = ("extract", "transform", "load")
DIALECTS = ("duckdb", "bigquery")
STORAGE_KEYS = (
    *("clusterBy", "labels", "partitionExpirationDays", "requirePartitionFilter", "iceberg"),
    *("additionalOptions", "reservation", "metadata", "preserveGovernanceControls"),
    *("redshift", "snowflake", "sqldatawarehouse", "presto"),
)
_GOOGLE_SETTINGS = (
    *("defaultLocation", "dataformCoreVersion", "defaultReservation", "defaultIcebergConfig"),
    *("defaultNotebookRuntimeOptions", "includeTestsInCompiledGraph", "preserveGovernanceControls"),
    *("gcloudProjectId", "useRunCache", "concurrentQueryLimit", "concurrentActionLimit"),
    "idempotentActionRetries",
)
_NODES = JOB_ITEMS | S.STACK | S.LOGS | S.SQLX
_NODES_AND_DEFAULTS = _NODES | JOB_SECTIONS
_ONE_STEP = _NODES & ~S.ETL
_MODELS = S.MODEL | S.SQLX
_TABLES = S.ETL | _MODELS
_MAIL = S.MAIL | S.MAILS
_SOURCES = S.SOURCE | S.SOURCES
_TESTS = S.TEST | S.TESTS
_TEMPLATES = S.EXPORT | S.MAIL
# Nothing runs here.
_DESCRIBING = S.QUERYDOC | S.FIELD | S.SOURCE_FILE | S.COLUMN | _SOURCES | S.FRONT_MATTER
_CHECKS = (
    "tests data_tests audits checks check constraints validations validate assert expectations"
)
_CONDITIONS = "if run_if only_if skip_if unless"

# fmt: off
_ROWS = (
    # Any heading
    Key("name", ANYWHERE & ~(S.SQLX | S.COLUMN | S.TABLE_NAME), "A name for people, and the default for `table`", harmless=True, names=True, refers="self"),
    Key("description", ANYWHERE, "Text for the catalog", harmless=True),
    Key("meta", ANYWHERE, "Your own metadata, with any keys", harmless=True),
    Key("active", HEADINGS | S.VALIDATION | S.PLACEMENT | S.FORMULA, "`false` switches it off", foreign="enabled disabled disable skip inactive is_active"),
    Key("has_placeholders", HEADINGS | S.SQLX, "`true` makes `<key>` stand for that key's value"),
    Key("runs_as", SECTIONS & ~S.QUERYDOC, "The section's kind", foreign="runs_on"),
    Key("parallel", SECTIONS, "Ignored: the DAG decides what may overlap", harmless=True),
    Key("owner", HEADINGS | S.SQLX | S.COLUMN, "Who answers for it", harmless=True),

    # Any node
    Key("connection", _NODES_AND_DEFAULTS | _SOURCES | S.SETTINGS, "The store that its SQL runs on", foreign="conn dsn", free=_DESCRIBING, names=True),
    Key("dialect", _NODES_AND_DEFAULTS | S.SETTINGS, "The SQL dialect that it is written in", values=" ".join(DIALECTS)),
    Key("table", _NODES | S.STACKED_QUERY | S.SOURCE | S.TEST, "The table's name, and the value of `<table>`", foreign="table_name target_table destination_table", free=ANYWHERE, names=True, refers="self"),
    Key("file", _TABLES | S.RULE | S.SCRIPT | S.STACK | S.STACKED_QUERY | S.SOURCE | S.TEST | S.ACTION, "The value of `<file>`", also="path", free=ANYWHERE, names=True),
    Key("file", S.MAIL, "The value of `<file>`", free=ANYWHERE, names=True),
    Key("path", S.EXPORTS | S.ACTIONS | _MAIL | S.SOURCES, "The folder that relative paths start in", free=ANYWHERE, names=True),
    Key("date_ref", _NODES_AND_DEFAULTS, "Its own run date, as YYYY-MM-DD", names=True),
    Key("depends_on", _NODES_AND_DEFAULTS, "Nodes, items or sections that must come first", foreign="dependencies deps needs run_after", free=_DESCRIBING, names=True, refers="node"),
    Key("reads_previous", _NODES, "Tables whose old data it means to read", names=True, refers="table"),
    Key("tags", _NODES_AND_DEFAULTS, "Labels for `--only tag:NAME`", harmless=True, names=True),
    Key("retries", _NODES_AND_DEFAULTS, "Further attempts at a failed step", foreign="retry max_retries load_retries", names=True),
    Key("timeout", _NODES_AND_DEFAULTS, "Seconds for each attempt", foreign="execution_timeout timeout_seconds load_timeout", names=True),

    # Nodes of one step
    Key("before_sql", _ONE_STEP, "SQL that runs first", foreign="before", refers="sql"),
    Key("after_sql", _ONE_STEP, "SQL that runs last, after a failure too", foreign="after", refers="sql"),
    Key("condition", _ONE_STEP, "A query. Unless it gives true, the work is skipped", foreign=_CONDITIONS, free=_DESCRIBING, refers="sql"),
    Key("condition_msg", _ONE_STEP, "Why the work was skipped", harmless=True),
    Key("before_on_err_match_patt", _ONE_STEP, "The error of `before_sql` that has a fallback", needs="before_sql"),
    Key("before_on_err_match_sql", _ONE_STEP, "The fallback of `before_sql`", needs="before_sql", refers="sql"),
    Key("after_on_err_match_patt", _ONE_STEP, "The error of `after_sql` that has a fallback", needs="after_sql"),
    Key("after_on_err_match_sql", _ONE_STEP, "The fallback of `after_sql`", needs="after_sql", refers="sql"),

    # Hand-written ETL items
    Key("X_sql", S.ETL, "The step's main SQL", also="X X_query X_main", foreign="sql", refers="sql"),
    Key("X_conn", S.ETL, "The step's connection", foreign="X_connection", needs="X_sql", names=True),
    Key("X_before_sql", S.ETL, "SQL that runs first", also="X_before X_start X_startup X_setup", foreign="before_sql pre_hook", needs="X_sql", refers="sql"),
    Key("X_after_sql", S.ETL, "SQL that runs last, after a failure too", also="X_after X_end X_cleanup", foreign="after_sql post_hook", needs="X_sql", refers="sql"),
    Key("X_condition", S.ETL, "A query. Unless it gives true, the main SQL is skipped", foreign=f"condition {_CONDITIONS}", needs="X_sql", refers="sql"),
    Key("X_condition_msg", S.ETL, "Why the main SQL was skipped", harmless=True),
    Key("X_validation", S.ETL, "Checks that run before the main SQL", foreign=f"validation {_CHECKS}", holds=S.VALIDATION, needs="X_sql"),
    Key("X_on_err_match_patt", S.ETL, "The error of the main SQL that has a fallback", foreign="X_on_err_patt on_err_match_patt", needs="X_sql"),
    Key("X_on_err_match_sql", S.ETL, "The fallback of the main SQL", foreign="X_on_err_sql on_err_match_sql", needs="X_sql", refers="sql"),
    Key("X_before_on_err_match_patt", S.ETL, "The error of the before hook that has a fallback", needs="X_before_sql"),
    Key("X_before_on_err_match_sql", S.ETL, "The fallback of the before hook", needs="X_before_sql", refers="sql"),
    Key("X_after_on_err_match_patt", S.ETL, "The error of the after hook that has a fallback", needs="X_after_sql"),
    Key("X_after_on_err_match_sql", S.ETL, "The fallback of the after hook", needs="X_after_sql", refers="sql"),
    Key("X_from_file", S.ETL, "SQL for each extension of the item's file", refers=": sql"),
    Key("X_data", S.ETL, "SQL that is templated from query results cannot be planned: use `get_dyn_queries[block]`", refused=True),
    Key("tmp", S.ETL | S.MODEL, "`true` puts the file in the temporary folder", free=ANYWHERE),
    Key("to_csv", S.ETL, "`true` writes the rows of `extract` to the file"),
    Key("_query_doc", S.ETL, "The QueryDoc that describes the table", harmless=True, refers="sql"),
    Key("clean_sql", _TABLES, "What `--clean` runs", refers="sql"),
    Key("drop_sql", _TABLES, "What `--drop` runs", refers="sql"),
    Key("rows_sql", _TABLES, "What `--rows` runs", refers="sql"),
    Key("type", S.VALIDATION, "When the check fails", values="throw_if_empty throw_if_not_empty trow_if_empty trow_if_not_empty", free=ANYWHERE),
    Key("sql", S.VALIDATION, "The check's query", foreign="query", free=_DESCRIBING, refers="sql"),
    Key("msg", S.VALIDATION, "The failure's message", foreign="message", free=ANYWHERE, names=True),
    Key("on_fail", S.VALIDATION, "Whether a failed check fails or skips the step", foreign="severity on_failure", values="fail skip"),
    Key("threshold", S.VALIDATION, "a validation only asks whether there are rows: put the limit in its query, as in `HAVING count(*) > 5`", refused=True, free=ANYWHERE),

    # Models
    Key("materialize", S.ETL | S.MODEL, "What the query becomes", foreign="materialized materialization", values="table view incremental snapshot"),
    Key("query", S.MODEL, "The model's SELECT", foreign="sql", refers="sql"),
    Key("schema", _MODELS | S.ETL_SECTION | _SOURCES | S.TABLE_NAME, "The table's schema", foreign="target_schema", free=ANYWHERE, names=True),
    Key("pre_operations", S.MODEL, "SQL before the build", foreign="pre_hook pre_statements", refers="sql"),
    Key("post_operations", S.MODEL, "SQL after the build", foreign="post_hook post_statements", refers="sql"),
    Key("assertions", _MODELS | S.SOURCE, "Checks that the table must pass", foreign=_CHECKS, holds=S.ASSERTIONS),
    Key("columns", _MODELS | S.SOURCE, "The table's columns", holds=S.COLUMN, harmless=True, refers="column:"),
    Key("protected", _MODELS, "`true` keeps it from `--full-refresh`, `--clean` and `--drop`", free=_DESCRIBING),
    Key("unique_key", _MODELS, "New rows replace those with the same key", also="uniqueKey", foreign="primary_key merge_key unique", free=_DESCRIBING, refers="column"),
    Key("partition_by", _MODELS, "New rows replace the partitions that they hold", foreign="partitioned_by time_column", free=_DESCRIBING, refers="column"),
    Key("on_schema_change", _MODELS, "What to do when the query's columns change", also="onSchemaChange", values="fail extend ignore"),
    Key("replace_where", _MODELS, "A condition for the rows that the new ones replace", also="replaceWhere", refers="condition"),
    Key("track", _MODELS, "The columns in which a snapshot sees a change", foreign="check_cols", free=ANYWHERE, refers="column"),
    Key("updated_at", _MODELS, "The column that dates a snapshot's versions", also="updatedAt", harmless=True, refers="column"),
    Key("allow_empty", _MODELS, "`true` lets a query with no rows close a snapshot's versions", also="allowEmpty", free=_DESCRIBING),
    Key("unique_key", S.ASSERTIONS, "Columns that are unique together", also="uniqueKey", foreign="unique primary_key", free=_DESCRIBING, refers="column"),
    Key("unique_keys", S.ASSERTIONS, "Several lists of such columns", also="uniqueKeys", free=_DESCRIBING, refers="column"),
    Key("non_null", S.ASSERTIONS, "Columns that are never NULL", also="nonNull", foreign="not_null", refers="column"),
    Key("row_conditions", S.ASSERTIONS, "SQL that must hold for each row", also="rowConditions", refers="condition"),
    Key("accepted_values", S.ASSERTIONS, "For each column, the values that it may have", also="acceptedValues", free=_DESCRIBING, refers="column:"),
    Key("relationships", S.ASSERTIONS, "For each column, the `table.column` that must have its values", foreign="references foreign_key", free=ANYWHERE, refers="column: table.column"),
    Key("severity", S.ASSERTIONS, "Whether these assertions fail the step, or only warn", values="error warn", free=ANYWHERE),
    Key("threshold", S.ASSERTIONS, "How many rows may break each of these assertions", foreign="error_if warn_if", free=ANYWHERE),
    Key("freshness", S.SOURCE | S.SQLX, "How old the source's newest row may be", holds=S.FRESHNESS, free=ANYWHERE),
    Key("column", S.FRESHNESS, "The column that says when a row was loaded", foreign="loaded_at_field", free=ANYWHERE, refers="column"),
    Key("warn_after", S.FRESHNESS, "The age at which the check warns", also="warnAfter"),
    Key("error_after", S.FRESHNESS, "The age at which the check fails", also="errorAfter"),
    Key("name", S.COLUMN, "The column's name", free=ANYWHERE, refers="column"),
    Key("type", S.COLUMN | S.FIELD, "The column's type", harmless=True),
    Key("incremental_strategy", S.MODEL, "set `unique_key` to merge, `partition_by` to replace partitions, or neither to append", also="incrementalStrategy", refused=True),
    Key("strategy", _MODELS, "set `unique_key` to merge, `partition_by` to replace partitions, or neither to append", refused=True, free=ANYWHERE),
    Key("incremental_predicates", S.MODEL, "filter the query: `${when(incremental(), ...)}`", also="incrementalPredicates where filter", refused=True, free=ANYWHERE),
    Key("merge_update_columns", _MODELS, "a new row replaces the whole of the old one", also="merge_exclude_columns", refused=True),
    Key("full_refresh", _MODELS, "write `protected: true` to keep a table from `--full-refresh`", refused=True, free=ANYWHERE),
    Key("alias", _MODELS, "name the table with `table`", refused=True, free=ANYWHERE),
    Key("database", S.MODEL, "name the store with `connection`", refused=True, free=ANYWHERE),
    Key("tests", _DESCRIBING & ~S.FRONT_MATTER, "no check runs here: use a model's `assertions`, or a DATA_QUALITY rule", also="data_tests audits", refused=True, free=ANYWHERE),

    # DATA_QUALITY
    Key("query", S.RULE, "A query that counts violations", foreign="sql", refers="sql"),
    Key("bad_rows", S.RULE, "A query that returns the violations", refers="sql"),
    Key("column", S.RULE, "The column with the count", free=ANYWHERE),
    Key("threshold", S.RULE, "The count that is still acceptable", foreign="error_if warn_if tolerance max_violations", free=ANYWHERE, names=True),
    Key("severity", S.RULE, "Whether the rule fails or warns", values="error warn warning", free=ANYWHERE, names=True),
    Key("expected", S.RULE, "a rule counts violations: make the query count what differs from this", also="min max", refused=True, free=ANYWHERE),
    Key("fix_quality_err", S.RULE, "SQL that repairs the violations", foreign="fix fix_sql", refers="sql"),
    Key("check_only", S.RULE, "`true` never repairs"),
    Key("fix_only", S.RULE, "`true` repairs without counting"),

    # SCRIPTS, MULTI_QUERIES, LOGS and REQUIRES
    Key("script_sql", S.SCRIPT, "The SQL to run", foreign="sql", refers="sql"),
    Key("on_err_patt", S.SCRIPT, "The error that has a fallback", foreign="on_err_match_patt"),
    Key("on_err_sql", S.SCRIPT, "The fallback", foreign="on_err_match_sql", refers="sql"),
    Key("query", S.STACKED_QUERY, "One of the stacked queries", foreign="sql", refers="sql"),
    Key("union_key", S.STACK, "The set operator between the queries"),
    Key("save_sql", S.STACK, "SQL that stores `[[final_query]]`", refers="sql"),
    Key("save_log_sql", S.LOGS, "SQL that stores the run's records", refers="sql"),
    Key("save_on_err_patt", S.STACK | S.LOGS, "The error that has a fallback"),
    Key("save_on_err_sql", S.STACK | S.LOGS, "The fallback", refers="sql"),
    Key("when", S.LOGS | _MAIL, "After which outcome it runs", values="success failure always", free=ANYWHERE),
    Key("connection", S.IMPORTS | S.IMPORT | _TESTS, "Ignored: no store is opened here", harmless=True),
    Key("path", S.IMPORT, "The Markdown or `.sql` file to import", free=ANYWHERE),
    Key("query", S.IMPORT, "an import from a query would need data at compile time: save the document in the project, and import it with `path`", refused=True),

    # QueryDocs and SOURCES
    Key("is_query", S.QUERYDOC, "`true` makes the section a QueryDoc"),
    Key("source", S.QUERYDOC, "The tables or files that the query reads", holds=S.SOURCE_FILE, free=ANYWHERE, refers="table"),
    Key("source", S.FIELD, "Where the column comes from, in your own words", harmless=True),
    Key("uri", S.SOURCE_FILE, "The file's path or URL", harmless=True),
    Key("formula", S.FIELD, "How the column is computed, for the catalog", harmless=True),
    Key("derived_from", S.FIELD, "The columns that it is computed from", harmless=True, refers="table.column"),
    Key("open", S.SOURCE, "`true` if it has more columns than those listed", harmless=True),
    Key("options", S.SOURCE, "How to read the file, such as its `sheet` or `encoding`", free=ANYWHERE),
    Key("binds", S.SOURCE, "The outside table that gets this data, as `project.dataset.table`", names=True),
    Key("ref", S.SOURCE, "`false` if `ref()` must not find it", free=ANYWHERE),

    # TESTS
    Key("model", _TESTS, "What is tested", free=ANYWHERE, names=True, refers="node"),
    Key("given", S.TEST, "Rows for each table or file that the model reads", free=ANYWHERE, refers="table: column:"),
    Key("expect", S.TEST, "The rows that the model must give", free=ANYWHERE, refers="column:"),
    Key("output", S.TEST, "Which table or file `expect` describes", free=ANYWHERE, names=True, refers="table"),
    Key("ordered", S.TEST, "Whether the order of rows counts", free=ANYWHERE),
    Key("date", _TESTS, "The run date", free=ANYWHERE),
    Key("env", _TESTS, "A value for each `@ENV.X`", free=ANYWHERE),

    # EXPORTS
    Key("path", S.EXPORT, "The file to write", also="fname file", free=ANYWHERE, names=True),
    Key("tmp_prefix", S.EXPORT, "Put before the file's name in the log", harmless=True),
    Key("export_sql", S.EXPORT, "Your own `COPY ... TO '<fname>'`", refers="sql"),
    Key("text_template", S.EXPORT, "`true` fills `template` as a Go template"),
    Key("template", S.EXPORT, "A Go template, or the workbook that `mapping` fills", free=ANYWHERE),
    Key("data_sql", _TEMPLATES, "The queries whose rows the template sees", refers="sql"),
    Key("data", _TEMPLATES, "Other values that the template sees", free=ANYWHERE),
    Key("mapping", S.EXPORT, "What goes where in the workbook", holds=S.PLACEMENT, free=ANYWHERE),
    Key("sheet", S.PLACEMENT, "The sheet's name", free=ANYWHERE, names=True),
    Key("range", S.PLACEMENT, "The top left cell", free=ANYWHERE),
    Key("type", S.PLACEMENT, "What the entry writes", values="range value formula", free=ANYWHERE),
    Key("sql", S.PLACEMENT, "A query or a block's name", free=_DESCRIBING, refers="sql"),
    Key("key", S.PLACEMENT, "The column that gives a `value`", free=ANYWHERE),
    Key("formula", S.PLACEMENT | S.FORMULA, "An Excel formula", free=ANYWHERE),
    Key("header", S.PLACEMENT, "`true` puts the column names above the rows", free=ANYWHERE),
    Key("table", S.PLACEMENT, "Makes the rows an Excel table of this name", free=ANYWHERE, names=True),
    Key("table_style", S.PLACEMENT, "The Excel table's style", harmless=True),
    Key("formulas", S.PLACEMENT, "Formulas to fill down beside the rows", holds=S.FORMULA, free=ANYWHERE),
    Key("clear_range", S.PLACEMENT, "The cells to empty first"),
    Key("clear_sheet", S.PLACEMENT, "`true` empties the sheet first"),
    Key("if_exists", S.PLACEMENT, "`delete` replaces the sheet with a blank one"),
    Key("column", S.FORMULA, "The column's letters", free=ANYWHERE),

    # NOTIFY
    Key("to", S.MAIL, "The recipients", free=ANYWHERE, names=True),
    Key("cc", S.MAIL, "Recipients of a copy", free=ANYWHERE, names=True),
    Key("bcc", S.MAIL, "Hidden recipients", free=ANYWHERE, names=True),
    Key("subject", S.MAIL, "The subject line", free=ANYWHERE, names=True),
    Key("body", S.MAIL, "An HTML template", free=ANYWHERE),
    Key("attachments", S.MAIL, "Files or globs to attach", foreign="attach", free=ANYWHERE, names=True),
    Key("smtp_host", _MAIL, "The mail server", also="host", free=ANYWHERE, names=True),
    Key("smtp_port", _MAIL, "The mail server's port", also="port", free=ANYWHERE, names=True),
    Key("smtp_from", _MAIL, "The sender", also="from", free=ANYWHERE, names=True),
    Key("smtp_username", _MAIL, "The user to log in as", foreign="smtp_user username user", names=True),
    Key("smtp_password", _MAIL, "That user's password", foreign="password"),
    Key("smtp_tls", _MAIL, "Whether and when to use TLS", foreign="tls"),

    # ACTIONS
    Key("type", S.ACTION, "What the action does", free=ANYWHERE),
    Key("params", S.ACTION, "The action's parameters", holds=S.PARAMS, free=ANYWHERE),
    Key("source", S.PARAMS, "What to copy", holds=S.COPY_SIDE, free=ANYWHERE, names=True),
    Key("target", S.PARAMS, "Where it goes", holds=S.COPY_SIDE, free=ANYWHERE, names=True),
    Key("files", S.PARAMS, "What to pack or unpack", also="input", free=ANYWHERE, names=True),
    Key("output", S.PARAMS, "The archive, or where it is unpacked", free=ANYWHERE, names=True),
    Key("compression", S.PARAMS, "The archive's format", free=ANYWHERE),
    Key("url", S.PARAMS, "The HTTP address", free=ANYWHERE, names=True),
    Key("method", S.PARAMS, "The HTTP method", free=ANYWHERE),
    Key("headers", S.PARAMS, "HTTP headers", free=ANYWHERE, names=True),
    Key("params", S.PARAMS, "Values for the query string", free=ANYWHERE, names=True),
    Key("content_type", S.PARAMS, "The upload's media type", free=ANYWHERE),
    Key("host", S.PARAMS, "The server, as `name` or `name:port`", free=ANYWHERE, names=True),
    Key("port", S.PARAMS, "The server's port", free=ANYWHERE, names=True),
    Key("user", S.PARAMS, "The user to log in as", also="username", free=ANYWHERE, names=True),
    Key("password", S.PARAMS, "That user's password", free=ANYWHERE),
    Key("in_place", S.PARAMS, "`true` uploads straight to the final name"),
    Key("tls", S.PARAMS, "Whether FTP requires TLS", free=ANYWHERE),
    Key("host_key", S.PARAMS, "The SFTP server's public key", names=True),
    Key("private_key", S.PARAMS, "The path of your SSH key", names=True),
    Key("passphrase", S.PARAMS, "What unlocks that key", free=ANYWHERE),
    Key("bucket", S.PARAMS, "The S3 bucket", free=ANYWHERE, names=True),
    Key("key", S.PARAMS, "The object in the bucket", free=ANYWHERE, names=True),
    Key("credentials", S.PARAMS, "Where the S3 keys come from", values="keys machine none", free=ANYWHERE),
    Key("AWS_ACCESS_KEY_ID", S.PARAMS, "The S3 access key"),
    Key("AWS_SECRET_ACCESS_KEY", S.PARAMS, "The S3 secret key"),
    Key("AWS_SESSION_TOKEN", S.PARAMS, "The token of temporary keys"),
    Key("AWS_REGION", S.PARAMS, "The bucket's region", names=True),
    Key("AWS_ENDPOINT", S.PARAMS, "A store other than Amazon's", foreign="endpoint endpoint_url", names=True),
    Key("S3_FORCE_PATH_STYLE", S.PARAMS, "`true` puts the bucket in the URL's path"),
    Key("S3_DISABLE_SSL", S.PARAMS, "`true` uses plain HTTP"),
    Key("conn", S.COPY_SIDE, "This side's connection", also="connection", free=ANYWHERE, names=True),
    Key("before", S.COPY_SIDE, "SQL that runs first", also="before_sql", free=ANYWHERE, refers="sql"),
    Key("sql", S.COPY_SIDE, "The source's query, or the target's INSERT", free=_DESCRIBING, refers="sql"),
    Key("after", S.COPY_SIDE, "SQL that runs last", also="after_sql", free=ANYWHERE, refers="sql"),

    # Dataform's actions
    Key("type", S.SQLX, "What the file is", foreign="materialize", values="table view incremental snapshot operations assertion declaration test", free=ANYWHERE),
    Key("name", S.SQLX | S.TABLE_NAME, "The table's name", free=ANYWHERE, names=True, refers="self"),
    Key("disabled", S.SQLX, "`true` switches the file off", foreign="active enabled", free=ANYWHERE),
    Key("dependencies", S.SQLX, "Nodes that must come first", holds=S.TABLE_NAME, free=ANYWHERE, names=True, refers="node"),
    Key("hasOutput", S.SQLX, "`true` lets others `ref` the table that the operations make"),
    Key("dataset", S.SQLX | S.TABLE_NAME, "The table's schema; in a test, the model", holds=S.TABLE_NAME, free=ANYWHERE, refers="node"),
    Key("database", S.SQLX | S.TABLE_NAME, "The table's Google project", also="project", free=ANYWHERE),
    Key("dependencyTargets", S.SQLX, "Actions that must come first", holds=S.TABLE_NAME, refers="node"),
    Key("includeDependentAssertions", S.TABLE_NAME, "`true` also waits for the assertions on this dependency"),
    Key("dependOnDependencyAssertions", S.SQLX, "`true` also waits for the assertions on every dependency"),
    Key("preOperations", S.SQLX, "SQL before the build", refers="sql"),
    Key("postOperations", S.SQLX, "SQL after the build", refers="sql"),
    Key("filename", S.SQLX, "The .sql file of an entry of actions.yaml", also="fileName", harmless=True),
    Key("incrementalStrategy", S.SQLX, "Whether new rows replace keys or partitions", foreign="incremental_strategy"),
    Key("incrementalPredicates", S.SQLX | S.BIGQUERY, "Conditions on the stored rows that may be replaced", foreign="incremental_predicates where filter", refers="condition"),
    Key("updatePartitionFilter", S.SQLX | S.BIGQUERY, "One such condition", refers="condition"),
    Key("bigquery", S.SQLX, "Where older projects have the keys for BigQuery", holds=S.BIGQUERY, harmless=True),
    Key("partitionBy", S.SQLX | S.BIGQUERY, "The partitions that INSERT_OVERWRITE replaces", harmless=True, refers="column"),
    *(Key(name, S.SQLX | S.BIGQUERY, "Ignored: it tunes a warehouse's storage", harmless=True, refers="column" * (name == "clusterBy")) for name in STORAGE_KEYS),
    Key("materialized", S.SQLX, "Ignored: a view is always computed when it is read", harmless=True),
    Key("hermetic", S.SQLX, "Ignored: whatever a model reads is a dependency", harmless=True),

    # The project
    Key("vars", S.SETTINGS | S.FRONT_MATTER, "Values for `${vars.NAME}`"),
    Key("defaultDataset", S.SETTINGS, "The schema of models that name none", also="defaultSchema", foreign="schema", names=True),
    Key("applies_to", S.SETTINGS, "Which files take `connection` and `defaultDataset`", values="all sqlx", free=ANYWHERE),
    Key("defaultProject", S.SETTINGS, "The Google project of actions that name none", also="defaultDatabase", free=ANYWHERE, names=True),
    Key("warehouse", S.SETTINGS, "The warehouse that the SQL is written for", free=ANYWHERE),
    *(Key(name, S.SETTINGS, "Ignored: it is for Google's service", harmless=True) for name in _GOOGLE_SETTINGS),
    Key("defaultAssertionDataset", S.SETTINGS, "The schema of assertions that name none", also="assertionSchema", names=True),
    Key("builtinAssertionNamePrefix", S.SETTINGS, "Put before the names of the checks under `assertions`"),
    Key("disableAssertions", S.SETTINGS, "`true` switches every assertion off"),
    Key("extension", S.SETTINGS, "define the actions in .sqlx or .js files", refused=True, free=ANYWHERE),
    Key("projectSuffix", S.SETTINGS, "Put after the Google project of each action", also="databaseSuffix", names=True),
    Key("datasetSuffix", S.SETTINGS, "Put after the schema of each action", also="schemaSuffix", names=True),
    Key("namePrefix", S.SETTINGS, "Put before the name of each action's table", also="tablePrefix", names=True),
)
# fmt: on


def _for_each_step(key: Key) -> Iterator[Key]:
    if not key.name.startswith("X_"):
        yield key
        return
    texts = {"name": key.name, "also": key.also, "foreign": key.foreign, "needs": key.needs}
    # `load` comes first, so that it is the one that a message suggests.
    for step in reversed(STEPS):
        name, also, foreign, needs = (re.sub(r"\bX", step, text) for text in texts.values())
        yield key._replace(name=name, also=also, foreign=foreign, needs=needs)


KEYS = tuple(key for row in _ROWS for key in _for_each_step(row))
SPELLINGS = frozenset(spelling for key in KEYS for spelling in key.spellings)
# Nobody picks these names for metadata, or for an example that has nothing to do with etlxc.
_DISTINCTIVE = {"materialize", "assertions"} | {
    name
    for key in KEYS
    if key.where & HEADINGS and not (key.harmless or key.refused or key.free)
    for name in key.spellings
    if "_" in name
}
# Ordinary words, alone; but together they are an action, a mail or a test.
_DISTINCTIVE_PAIRS = ({"type", "params"}, {"to", "subject"}, {"given", "expect"})


@cache
def keys_at(site: S) -> Mapping[str, Key]:
    """The keys that may stand at a site, by each of their spellings."""
    bits = site.value
    return {name: key for key in reversed(KEYS) if key.where.value & bits for name in key.spellings}


def asks_for_work(metadata: Mapping[str, object]) -> bool:
    """Whether keys that stand where nothing runs were plainly meant to."""
    names = metadata.keys()
    # A rule's query is SQL or a block's name, unlike that of a search API.
    has_query = re.fullmatch(
        r"(?is)\s*((SELECT|FROM|WITH)\s.*|\w+\s*)", str(metadata.get("query", ""))
    )
    return bool(has_query or names & _DISTINCTIVE) or any(p <= names for p in _DISTINCTIVE_PAIRS)
