// Reads the page's JSON and replaces ids with references. Each table, column and job gets `up`, the
// list of what it comes from directly, and `down`, the list of what comes directly from it.

const content = JSON.parse(document.getElementById("content").textContent);

const isFile = (table) => table.kind === "file";
const tables = content.tables
  .map(readTable)
  .sort((a, b) => isFile(a) - isFile(b) || COLLATOR.compare(a.label, b.label));
const tableById = new Map(tables.map((table) => [table.id, table]));
const tableByLabel = new Map(tables.map((table) => [table.label.toLowerCase(), table]));
const columns = tables.flatMap((table) => table.columns);
// A gate only joins many edges. Paths go through it, but no list shows it.
const jobsAndGates = content.jobs.map(readJob);
const jobById = new Map(jobsAndGates.map((job) => [job.id, job]));
const jobs = withoutGates(jobsAndGates);
tables.forEach(linkTable);
jobsAndGates.forEach(linkJob);
const rules = content.rules.map(readRule);
const passages = content.passages.map(readPassage);
const owners = gatherOwners();

function withoutGates(things) {
  return things.filter((thing) => !thing.is_gate);
}

function descriptionOf({ description }) {
  return description?.trim() ? description : "";
}

function readTable({ dataset, types, ...rest }) {
  const links = { up: [], down: [], writers: [], readers: [], rules: [], passages: [] };
  const table = { owner: "", ...dataset, description: descriptionOf(dataset), ...rest, ...links };
  const found = new Map(Object.entries(types).map(([name, type]) => [name.toLowerCase(), type]));
  table.columns = dataset.columns.map((column) => ({
    ...column,
    table,
    description: descriptionOf(column),
    type: found.get(column.name.toLowerCase()) ?? column.type,
    declaredType: column.type,
    owner: column.owner || table.owner,
    up: [],
    down: [],
    decides: [],
    passages: [],
  }));
  table.columnByName = new Map(table.columns.map((column) => [column.name.toLowerCase(), column]));
  return table;
}

function readJob(job) {
  const [reads, writes] = [tablesOf(job.reads), tablesOf(job.writes)];
  const links = { up: [], down: [], needs: [], dependants: [], rules: [], passages: [] };
  return { ...job, description: descriptionOf(job), reads, writes, ...links };
}

function readRule(stated) {
  const job = jobById.get(stated.job);
  const isApproximate = !stated.tables;
  const named = isApproximate ? unique([...job.writes, ...job.reads]) : tablesOf(stated.tables);
  // A query of a view reads the tables behind the view too.
  const tables = reach(named, (table) => (table.kind === "view" ? table.up : []));
  const rule = { ...stated, description: descriptionOf(stated), job, tables, isApproximate };
  rule.owner = job.owner;
  for (const holder of [job, ...tables]) holder.rules.push(rule);
  return rule;
}

function readPassage({ level = 0, tree = [], nodes = [], datasets = [], columns = [], ...rest }) {
  const passage = {
    ...rest,
    level,
    tree,
    text: textOf(tree).trim(),
    jobs: unique(nodes).map((id) => jobById.get(id)),
    tables: tablesOf(unique(datasets)),
    columns: unique(columns.map(([dataset, name]) => columnOf(dataset, name))).filter(Boolean),
  };
  for (const holder of [...passage.jobs, ...passage.tables, ...passage.columns]) {
    holder.passages.push(passage);
  }
  return passage;
}

/** The words in some Markdown trees, for searching. */
function textOf(trees) {
  const text = (tree) => (Array.isArray(tree) ? `${textOf(tree.slice(1))} ` : tree);
  return trees
    .filter((tree) => tree.constructor !== Object)
    .map(text)
    .join("");
}

function tablesOf(ids) {
  return ids.map((id) => tableById.get(id)).filter(Boolean);
}

function columnOf(dataset, name) {
  return tableById.get(dataset)?.columnByName.get(name.toLowerCase());
}

/** Turns the plan's inputs or influences into `{column, kind}`. */
function columnsOf(uses) {
  return uses
    .map(({ dataset, column, kind }) => ({ column: columnOf(dataset, column), kind }))
    .filter((use) => use.column);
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
  const needed = job.edges.filter((edge) => edge.reason !== "waits").map((edge) => edge.node);
  job.needs = unique(needed).map((id) => jobById.get(id));
  for (const need of job.needs) need.dependants.push(job);
  for (const table of job.writes) table.writers.push(job);
  for (const table of job.reads) if (table.writers.at(-1) !== job) table.readers.push(job);
}

/** Maps each owner's name to what they own. What has no owner comes last, under "". */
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

/** `starts` and everything that `next` leads to from them, nearest first. */
function reach(starts, next) {
  const found = new Set(starts);
  for (const thing of found) for (const other of next(thing)) found.add(other);
  return [...found];
}

/** These jobs, with each gate replaced by the jobs on its other side, which `link` lists. */
function throughGates(some, link) {
  return withoutGates(reach(some, (job) => (job.is_gate ? job[link] : [])));
}

function neighboursOf(thing) {
  return ["up", "down"].flatMap((way) => throughGates(thing[way], way));
}

/**
 * Everything upstream and downstream of `start`, nearest first. `side` tells whether an arrow is
 * "up" or "down" from it, or neither.
 */
function pathThrough(start) {
  const [up, down] = ["up", "down"].map((way) => reach([start], (thing) => thing[way]).slice(1));
  const [above, below] = [new Set([start, ...up]), new Set([start, ...down])];
  return {
    up,
    down,
    has: (thing) => above.has(thing) || below.has(thing),
    side: (source, target) => (above.has(target) ? "up" : below.has(source) ? "down" : ""),
  };
}
