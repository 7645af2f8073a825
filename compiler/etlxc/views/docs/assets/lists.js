// The pages that list things: tables, the dictionary, owners and quality rules.

const INPUT_KINDS = {
  identity: "copied",
  transformation: "computed",
  aggregation: "aggregated",
  conditional: "condition",
  window: "window",
};
const EFFECTS = { fails: "Fails the run", warns: "Warns", skips: "Skips the step" };
const GAPS = {
  "No description": (thing) => !thing.description,
  "No owner": (thing) => !thing.owner,
};

const tableText = (t) => (t.text ??= haystack(t.label, t.description, t.owner, t.store));
const columnText = (c) =>
  (c.text ??= haystack(`${c.table.label}.${c.name}`, c.description, c.type, c.owner, c.formula));
const jobText = (j) => (j.text ??= haystack(j.id, j.description, j.owner, j.kind, j.tags));
const ruleText = (r) =>
  (r.text ??= haystack(
    r.job.id,
    r.says,
    r.message,
    r.owner,
    r.sql,
    r.tables.map((table) => table.label),
  ));

const ownerCell = [...owners.keys()].some(Boolean) && ((thing) => ownerLink(thing.owner));

function tablesPage() {
  return [
    heading({ title: "Tables", description: "All that the pipeline reads or writes, files too." }),
    filtered(tables, { noun: "table", text: tableText, gaps: GAPS, render: tableGrid }),
  ];
}

function tableGrid(some) {
  return grid(some, {
    Name: tableLink,
    Kind: (table) => tag(kindOf(table)),
    Description: (table) => prose(table.description),
    Owner: ownerCell,
    Columns: ({ columns, open }) =>
      columns.length ? number(columns.length) + (open ? "+" : "") : muted("unknown"),
    Described: (table) => meter(described(table.columns)),
    Rules: (table) => (table.rules.length ? number(table.rules.length) : muted("–")),
  });
}

function dictionaryPage() {
  const description = "Every column: what it means, who answers for it, and where it comes from.";
  const gaps = { ...GAPS, "Unknown origin": (column) => column.status === "unknown" };
  return [
    heading({ title: "Dictionary", description }),
    filtered(columns, { noun: "column", text: columnText, gaps, render: columnGrid }),
  ];
}

function columnGrid(some, name = columnLink, chosen = null) {
  const cells = {
    Column: name,
    Type: (column) => column.type && h("code", column.type),
    Description: (column) => [
      prose(column.description),
      column.formula && h("p.formula", column.formula),
    ],
    Owner: ownerCell,
    Source: (column) => sourceOf(column, 3),
  };
  return grid(some, cells, (column) => column === chosen);
}

function sourceOf(column, first) {
  const input = ({ column, kind }) => [columnLink(column), " ", tag(INPUT_KINDS[kind] ?? kind)];
  const inputs = list(column.inputs, input, first);
  if (column.status === "resolved") {
    return (
      inputs || muted(column.table.writers.length ? "Made in the query" : "Outside the pipeline")
    );
  }
  const status = column.status === "declared" ? "as declared" : "unknown";
  return [inputs, h("p", tag(status, "warns"), " ", muted(column.reason))];
}

function jobList(some) {
  return filtered(some, { noun: "node", text: jobText, render: jobGrid });
}

function jobGrid(some) {
  return grid(some, {
    Node: jobLink,
    Kind: (job) => tag(job.kind, job.role),
    Description: (job) => prose(job.description),
    Owner: ownerCell,
    Writes: (job) => list(job.writes, tableLink, 3),
  });
}

function ownersPage() {
  const name = (owner) => h("a.name", { href: ownerAddress(owner.name) }, owner.name || "No owner");
  return [
    heading({ title: "Owners", description: "Who answers for what." }),
    grid([...owners.values()], {
      Owner: name,
      Tables: holdings,
      Columns: (owner) => number(owner.columns.length),
      Described: (owner) => meter(described(owner.columns)),
      Nodes: (owner) => number(owner.jobs.length),
      Rules: (owner) => number(owner.rules.length),
    }),
  ];
}

/** An owner's tables, and then the tables of others in which some columns are theirs. */
function holdings(owner) {
  const columnsIn = Map.groupBy(owner.columns, (column) => column.table);
  const share = (table) => muted(` (${count(columnsIn.get(table).length, "column")})`);
  const holding = (table) => [tableLink(table), table.owner !== owner.name && share(table)];
  return list(unique([...owner.tables, ...columnsIn.keys()]), holding, 5) || muted("–");
}

function ownerPage(name = "") {
  const owner = owners.get(name);
  if (!owner) return missingPage("owner", name);
  const part = (title, some, render) =>
    some.length > 0 && section(title, some.length, render(some));
  return [
    heading({ above: "Owner", title: name || "No owner", shared: true }),
    part("Tables", owner.tables, tableGrid),
    part("Columns", owner.columns, columnGrid),
    part("Quality rules", owner.rules, ruleGrid),
    part("Nodes", owner.jobs, jobGrid),
  ];
}

function qualityPage() {
  const unchecked = tables.filter((t) => !isFile(t) && t.writers.length && !t.rules.length);
  return [
    heading({ title: "Quality", description: "What a run checks, and what a breach does." }),
    filtered(rules, { noun: "rule", text: ruleText, render: ruleGrid }),
    unchecked.length > 0 && section("Tables with no rule", unchecked.length, tableGrid(unchecked)),
  ];
}

const messageOf = ({ message }) => message && [muted("If broken, it says "), h("q", message)];

function ruleGrid(some) {
  return grid(some, {
    Rule: (rule) => [jobLink(rule.job), prose(rule.says || messageOf(rule))],
    On: (rule) => list(rule.tables, tableLink, 3),
    Effect: (rule) => [tag(EFFECTS[rule.effect], rule.effect), h("p.muted", `if ${rule.when}`)],
    Query: (rule) => [sqlBlock(rule.sql), rule.fix && [h("p.muted", "Fix"), sqlBlock(rule.fix)]],
    Owner: ownerCell,
  });
}
