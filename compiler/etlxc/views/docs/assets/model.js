// The content, with names turned into references. Tables, columns and jobs each have `up` and
// `down`: what they come from, and what comes from them.

const content = JSON.parse(document.getElementById("content").textContent);

const isFile = (table) => table.kind === "file";
const tables = content.tables
  .map(readTable)
  .sort((a, b) => isFile(a) - isFile(b) || COLLATOR.compare(a.label, b.label));
const tableById = new Map(tables.map((table) => [table.id, table]));
const tableByLabel = new Map(tables.map((table) => [table.label.toLowerCase(), table]));
const columns = tables.flatMap((table) => table.columns);
const jobs = content.jobs.map(readJob);
const jobById = new Map(jobs.map((job) => [job.id, job]));
const rules = content.rules.map(readRule);
tables.forEach(linkTable);
jobs.forEach(linkJob);
const owners = gatherOwners();

function readTable({ dataset, ...rest }) {
  const links = { up: [], down: [], writers: [], readers: [], rules: [] };
  const table = { owner: "", description: "", ...dataset, ...rest, ...links };
  table.columns = dataset.columns.map((column) => ({
    ...column,
    table,
    owner: column.owner || table.owner,
    up: [],
    down: [],
    decides: [],
  }));
  table.columnByName = new Map(table.columns.map((column) => [column.name.toLowerCase(), column]));
  return table;
}

function readJob(job) {
  const [reads, writes] = [tablesOf(job.reads), tablesOf(job.writes)];
  return { ...job, reads, writes, up: [], down: [], dependants: [], rules: [] };
}

function readRule(stated) {
  const rule = { ...stated, job: jobById.get(stated.job), tables: tablesOf(stated.tables) };
  rule.owner = rule.job.owner;
  for (const holder of [rule.job, ...rule.tables]) holder.rules.push(rule);
  return rule;
}

function tablesOf(ids) {
  return ids.map((id) => tableById.get(id)).filter(Boolean);
}

/** Inputs or influences, as `{column, kind}`. */
function columnsOf(uses) {
  const find = (use) => tableById.get(use.dataset)?.columnByName.get(use.column.toLowerCase());
  return uses.map((use) => ({ column: find(use), kind: use.kind })).filter((use) => use.column);
}

function connect(source, target) {
  target.up.push(source);
  source.down.push(target);
}

function linkTable(table) {
  for (const source of tablesOf(table.sources)) connect(source, table);
  table.influences = columnsOf(table.influences);
  for (const { column, kind } of table.influences) column.decides.push({ table, kind });
  for (const column of table.columns) {
    column.inputs = columnsOf(column.inputs);
    for (const input of column.inputs) connect(input.column, column);
  }
}

function linkJob(job) {
  for (const source of job.sources) connect(jobById.get(source), job);
  const needs = job.edges.filter((edge) => edge.reason !== "waits").map((edge) => edge.node);
  for (const need of unique(needs)) jobById.get(need).dependants.push(job);
  for (const table of job.writes) table.writers.push(job);
  for (const table of job.reads) if (table.writers.at(-1) !== job) table.readers.push(job);
}

/** By name. What has no owner is under "", which comes last. */
function gatherOwners() {
  const found = new Map();
  for (const [kind, things] of Object.entries({ tables, columns, jobs, rules })) {
    for (const thing of things) {
      const name = thing.owner;
      if (!found.has(name)) found.set(name, { name, tables: [], columns: [], jobs: [], rules: [] });
      found.get(name)[kind].push(thing);
    }
  }
  return new Map([...found].sort(([a], [b]) => !a - !b || COLLATOR.compare(a, b)));
}

/** All that lies "up" or "down" from something, nearest first, without the thing itself. */
function reach(start, direction) {
  const found = new Set([start]);
  for (const thing of found) for (const next of thing[direction]) found.add(next);
  found.delete(start);
  return [...found];
}

/** The path through something, and a test for whether a link lies on it. */
function pathThrough(start) {
  const [up, down] = [reach(start, "up"), reach(start, "down")];
  const [above, below] = [new Set([start, ...up]), new Set([start, ...down])];
  return {
    up,
    down,
    has: (thing) => above.has(thing) || below.has(thing),
    side: (source, target) => (above.has(target) ? "up" : below.has(source) ? "down" : ""),
  };
}
