"""Questions for PostgreSQL's catalog about one table or view, whose row of `pg_class` is `t`."""

from etlx_plan.filling import quote_string
from etlx_plan.operations import FORCED_SECURITY, PRIMARY_KEY, UNNAMED


def about(name: str, query: str) -> str:
    row = (
        f"SELECT *, oid::regclass AS name FROM pg_class WHERE oid = {quote_string(name)}::regclass"
    )
    return f"WITH t AS ({row}) {query}"


HAS_MERGE = """
SELECT current_setting('server_version_num')::int >= 150000 AND NOT relhasrules
  AND relkind <> 'f' AS can FROM t"""

# A trigger of a partition or a child table fires too.
INTERCEPTORS = """
SELECT 'the trigger ' || tgname AS what FROM pg_trigger WHERE NOT tgisinternal AND tgrelid IN (
  WITH RECURSIVE tree(id) AS (
    SELECT oid FROM t UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
  SELECT id FROM tree)
UNION SELECT 'the rule ' || rulename FROM t JOIN pg_rewrite ON ev_class = t.oid
ORDER BY 1"""

# A role that may only append cannot lock.
MAY_LOCK = """
SELECT relkind <> 'f' AND has_table_privilege(oid, 'UPDATE, DELETE, TRUNCATE') AS may FROM t"""

# A key that refers to a partitioned table has a copy for each partition.
FOREIGN_KEYS = """
SELECT n.nspname::text, child.relname::text, k.conname::text,
  ours.attname::text AS ours, theirs.attname::text AS theirs
FROM t JOIN pg_constraint k ON k.confrelid = t.oid OR k.confrelid IN (
    SELECT relid FROM pg_partition_tree(t.oid)
    UNION SELECT relid FROM pg_partition_ancestors(t.oid))
  JOIN pg_class child ON child.oid = k.conrelid
  JOIN pg_namespace n ON n.oid = child.relnamespace
  CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair(ours, theirs, place)
  JOIN pg_attribute ours ON (ours.attrelid, ours.attnum) = (k.conrelid, pair.ours)
  JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (k.confrelid, pair.theirs)
WHERE k.conparentid = 0 AND k.conrelid <> t.oid
ORDER BY 1, 2, 3, pair.place"""

# What is attached, as in `Write.remade`; a policy's kind; and the statement that drops it. What
# has no name of the author's can be added twice, so only a copy of an older one is listed.
DROPS = f"""
SELECT entry, kind, statement FROM (
  SELECT 1 AS place, 'POLICY ' || polname AS entry,
    CASE WHEN polpermissive THEN 'permissive' ELSE 'restrictive' END AS kind,
    format('DROP POLICY %I ON %s', polname, name) AS statement
  FROM t JOIN pg_policy ON polrelid = t.oid
  UNION ALL
  SELECT 2, 'TRIGGER ' || tgname, '', format('DROP TRIGGER %I ON %s', tgname, name)
  FROM t JOIN pg_trigger ON tgrelid = t.oid
  UNION ALL
  SELECT 3, entry, '', format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I', name, conname)
  FROM t JOIN pg_constraint k ON conrelid = t.oid, unnest(ARRAY[
    'CONSTRAINT ' || conname,
    CASE WHEN contype = 'p' THEN '{PRIMARY_KEY}'
    WHEN conname ~ '(key|check|excl)[0-9]+$' AND EXISTS (
      SELECT FROM pg_constraint older WHERE conrelid = t.oid AND older.oid < k.oid
        AND pg_get_constraintdef(older.oid) = pg_get_constraintdef(k.oid)
    ) THEN '{UNNAMED}' END]) AS entry
  UNION ALL
  SELECT 4, entry, '', format('DROP INDEX IF EXISTS %s', i.oid::regclass)
  FROM t JOIN pg_index x ON indrelid = t.oid JOIN pg_class i ON i.oid = indexrelid, unnest(ARRAY[
    'INDEX ' || i.relname,
    CASE WHEN i.relname ~ '_idx[0-9]+$' AND EXISTS (
      SELECT FROM pg_index older WHERE indrelid = t.oid AND older.indexrelid < i.oid
        AND older.indisunique = x.indisunique
        AND substring(pg_get_indexdef(older.indexrelid) FROM ' USING .*')
          = substring(pg_get_indexdef(i.oid) FROM ' USING .*')
    ) THEN '{UNNAMED}' END]) AS entry
  UNION ALL
  SELECT 5, 'COLUMN ' || attname, '', format('ALTER TABLE %s DROP COLUMN %I', name, attname)
  FROM t JOIN pg_attribute ON attrelid = t.oid WHERE attnum > 0
  UNION ALL
  SELECT 6, '{FORCED_SECURITY}', '', format('ALTER TABLE %s NO {FORCED_SECURITY}', name) FROM t
) AS drops WHERE entry IS NOT NULL ORDER BY place"""

# Why a DELETE would not leave the table with no rows and its children with theirs.
HIDES_ROWS = """
SELECT 'row-level security hides some of its rows from this role' AS obstacle
FROM t WHERE row_security_active(oid)
UNION ALL
SELECT format('the table %s inherits from it, and would lose its rows', inhrelid::regclass)
FROM t JOIN pg_inherits ON inhparent = t.oid WHERE relkind = 'r'"""

# All that depends on it, less its own row type, storage and rule.
_DEPENDANTS = """
SELECT d.refobjsubid, pg_describe_object(d.classid, d.objid, 0) AS what
FROM t JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = t.oid
WHERE d.deptype <> 'i' AND NOT (d.classid = 'pg_rewrite'::regclass AND d.objid IN (
  SELECT oid FROM pg_rewrite WHERE ev_class = t.oid AND rulename = '_RETURN'))"""

COLUMN_USERS = f"""
SELECT attname::text, what FROM ({_DEPENDANTS}) AS d, t
  JOIN pg_attribute ON attrelid = t.oid WHERE attnum = d.refobjsubid"""

# What `RESTORE` cannot bring back.
FIXED = f"""
SELECT what FROM ({_DEPENDANTS}) AS d
UNION ALL
SELECT 'row-level security' FROM t WHERE relrowsecurity OR relforcerowsecurity
UNION ALL
SELECT 'its partitions or its parent' FROM t
WHERE relkind IN ('p', 'f') OR oid IN (SELECT inhrelid FROM pg_inherits)
UNION ALL
SELECT 'settings of its own' FROM t WHERE relkind = 'r' AND (
  reloptions IS NOT NULL OR reltablespace <> 0 OR relpersistence <> 'p' OR relreplident <> 'd')
UNION ALL
SELECT format('a constraint or grant on the column %I', attname)
FROM t JOIN pg_attribute a ON attrelid = t.oid JOIN pg_type ON pg_type.oid = atttypid
WHERE attnum > 0 AND NOT attisdropped AND (attnotnull OR attacl IS NOT NULL
  OR (relkind = 'r' AND (typtype IN ('d', 'e') OR attcollation <> typcollation)))"""

FILLED_COLUMNS = """
SELECT attname::text FROM t JOIN pg_attribute ON attrelid = t.oid
WHERE atthasdef OR attidentity <> ''"""

# The columns whose type is a domain or an enum.
OWN_TYPES = """
SELECT attname::text FROM t JOIN pg_attribute ON attrelid = t.oid
  JOIN pg_type ON pg_type.oid = atttypid WHERE typtype IN ('d', 'e')"""

VIEW_OPTIONS = """
SELECT format('ALTER VIEW %s SET (%s)', name, array_to_string(reloptions, ', ')) AS statement
FROM t WHERE relkind = 'v' AND reloptions IS NOT NULL"""

# The statements that give a new KIND of the same name this one's owner, grants and comments.
# Default privileges apply to the new one too, so they are revoked first.
RESTORE = f"""
SELECT statement FROM (
  SELECT 1 AS place, format('REVOKE ALL ON %s FROM %s', name,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END) AS statement
  FROM t, pg_default_acl, aclexplode(defaclacl)
  WHERE defaclobjtype = 'r' AND defaclrole = quote_ident(current_user)::regrole
    AND grantee <> defaclrole
  UNION
  SELECT 2, format('GRANT %s ON %s TO %s%s', privilege_type, name,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
  FROM t, aclexplode(relacl) WHERE grantee <> relowner
  UNION
  SELECT 3, format('COMMENT ON KIND %s IS %L', name, description)
  FROM t JOIN pg_description ON (classoid, objoid, objsubid) = ('pg_class'::regclass, t.oid, 0)
  UNION
  SELECT 4, format('DO %L', format(
    'BEGIN COMMENT ON COLUMN %s.%I IS %L; EXCEPTION WHEN undefined_column THEN NULL; END',
    name, attname, col_description(t.oid, attnum)))
  FROM t JOIN pg_attribute ON attrelid = t.oid
  WHERE attnum > 0 AND col_description(t.oid, attnum) IS NOT NULL
  UNION
  SELECT 5, statement FROM ({VIEW_OPTIONS}) AS options WHERE 'KIND' = 'VIEW'
  UNION
  SELECT 6, format('ALTER KIND %s OWNER TO %s', name, relowner::regrole)
  FROM t WHERE relowner <> quote_ident(current_user)::regrole
) AS statements ORDER BY place, statement"""
