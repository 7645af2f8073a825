"""Words that mean something to DuckDB and not to sqlglot. Tests hold them against DuckDB."""

from typing import Final

from sqlglot import exp


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# With the built-in macros that aggregate, and without the functions that need OVER.
AGGREGATES: Final = word_set("""
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null
    arg_max_nulls_last arg_min arg_min_null arg_min_nulls_last argmax argmin array_agg avg bit_and
    bit_or bit_xor bitstring_agg bool_and bool_or corr count count_if count_star countif covar_pop
    covar_samp entropy favg first fsum geomean geometric_mean group_concat histogram
    histogram_exact json_group_array json_group_object json_group_structure kahan_sum kurtosis
    kurtosis_pop last list listagg mad max max_by mean median min min_by mode product quantile
    quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope
    regr_sxx regr_sxy regr_syy reservoir_quantile sem skewness stddev stddev_pop stddev_samp
    string_agg sum sum_no_overflow sumkahan var_pop var_samp variance wavg weighted_avg
""")

AGGREGATE_NODES: Final = (exp.AggFunc, exp.List)

# Window functions that hand on one row's value, which sqlglot counts as aggregates.
ROW_PICKERS: Final = (exp.Lag, exp.Lead, exp.FirstValue, exp.LastValue, exp.NthValue)

# In a select list, these repeat the row as `unnest` does.
ROW_MAKERS: Final = word_set("generate_subscripts regexp_split_to_table unlist unnest")

# One call changes what other calls give.
SIDE_EFFECTS: Final = word_set("nextval setseed")

# Common functions that always give a list, by name and as the nodes that sqlglot makes of them.
LIST_FUNCTIONS: Final = word_set("""
    generate_series json_keys list_distinct list_slice list_zip map_entries
    map_keys map_values range regexp_extract_all regexp_split_to_array split str_split
    string_split string_to_array
""")
LIST_NODES: Final = frozenset(
    {exp.Array, exp.ArrayAgg, exp.ArrayConcat, exp.ArrayDistinct, exp.ArrayFilter, exp.List}
    | {exp.Comprehension, exp.GenerateSeries, exp.JSONKeys, exp.MapKeys, exp.RegexpExtractAll}
    | {exp.RegexpSplit, exp.Split, exp.StringToArray, exp.Transform}
)

LAMBDA_FUNCTIONS: Final = word_set("""
    apply array_apply array_filter array_reduce array_transform filter list_apply list_filter
    list_reduce list_transform reduce
""")

# Table functions whose columns are those of the file or the table that they name.
READERS: Final = word_set("""
    delta_scan iceberg_scan mysql_scan parquet_scan postgres_scan postgres_scan_pushdown query_table
    read_csv read_csv_auto read_json read_json_auto read_ndjson read_ndjson_auto read_parquet
    read_xlsx sqlite_scan
""")

BUILT_IN_SCHEMAS: Final = word_set("main pg_catalog system")

# Without a plural's final "s".
DATE_PARTS: Final = word_set("""
    c cent centurie century d day dayofmonth dayofweek dayofweekiso dayofweek_iso dayofyear dec
    decade dow doy epoch era h hour hr isodow isoyear jd julian m microsecond mil millenium
    millennia millennium millisecond min minute mon month msec msecond quarter sec second
    timezone timezone_hour timezone_minute u usec usecond w week weekday weekofyear y year
    yearweek yr
""") | {""}

# DuckDB quotes these when it names a column after its expression.
KEYWORDS: Final = word_set("""
    abort absolute access action add admin after aggregate all also alter always analyse analyze
    and anti any array as asc asof assertion assignment asymmetric at attach attribute
    authorization backward before begin between bigint binary bit boolean both by cache call
    called cascade cascaded case cast catalog centuries century chain char character
    characteristics check checkpoint class close cluster coalesce collate collation column
    columns comment comments commit committed compression concurrently configuration conflict
    connection constraint constraints content continue conversion copy cost create cross csv
    cube current cursor cycle data database day days deallocate dec decade decades decimal
    declare default defaults deferrable deferred definer delete delimiter delimiters depends
    desc describe detach dictionary disable discard distinct do document domain double drop each
    else enable encoding encrypted end enum error escape event except exclude excluding
    exclusive execute exists explain export export_state extension extensions external extract
    false family fetch filter first float following for force foreign forward freeze from full
    function functions generated glob global grant granted group grouping grouping_id groups
    handler having header hold hour hours identity if ignore ilike immediate immutable implicit
    import in include including increment index indexes inherit inherits initially inline inner
    inout input insensitive insert install instead int integer intersect interval into invoker
    is isnull isolation join json key label lambda language large last lateral leading leakproof
    left level like limit listen load local location lock locked logged macro map mapping match
    matched materialized maxvalue merge method microsecond microseconds millennia millennium
    millisecond milliseconds minute minutes minvalue mode month months move name names national
    natural nchar new next no none not nothing notify notnull nowait null nullif nulls numeric
    object of off offset oids old on only operator option options or order ordinality others out
    outer over overlaps overlay overriding owned owner parallel parser partial partition
    partitioned passing password percent persistent pivot pivot_longer pivot_wider placing plans
    policy position positional pragma preceding precision prepare prepared preserve primary
    prior privileges procedural procedure program publication qualify quarter quarters quote
    range read real reassign recheck recursive ref references referencing refresh reindex
    relative release rename repeatable replace replica reset respect restart restrict returning
    returns revoke right role rollback rollup row rows rule sample savepoint schema schemas
    scope scroll search second seconds secret security select semi sequence sequences
    serializable server session set setof sets share show similar simple skip smallint snapshot
    some sorted source sql stable standalone start statement statistics stdin stdout storage
    stored strict strip struct subscription substring summarize symmetric sysid system table
    tables tablesample tablespace target temp template temporary text then ties time timestamp
    to trailing transaction transform treat trigger trim true truncate trusted try_cast type
    types unbounded uncommitted unencrypted union unique unknown unlisten unlogged unpack
    unpivot until update use user using vacuum valid validate validator value values varchar
    variable variadic varying verbose version view views virtual volatile week weeks when where
    whitespace window with within without work wrapper write xml xmlattributes xmlconcat
    xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize xmltable
    year years yes zone
""")

# These cannot be a bare name.
RESERVED: Final = word_set("""
    all analyse analyze and anti any array as asc asof asymmetric at authorization binary both
    by case cast check collate collation column columns concurrently constraint create cross
    default deferrable desc describe distinct do else end except false fetch for foreign freeze
    from full generated glob group having ilike in initially inner intersect into is isnull join
    lambda lateral leading left like limit map natural not notnull null offset on only or order
    outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify references
    returning right select semi show similar some struct summarize symmetric table tablesample
    then to trailing true try_cast union unique unpack unpivot using variadic verbose when where
    window with
""")
