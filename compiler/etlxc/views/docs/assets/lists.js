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

const isInherited = (column, key) => Boolean(column[key] && column.inherited?.includes(key));
const hasNoRule = (table) => !table.rules.length;

// What search and the filters look in. Each text is built on first use.
const tableText = (t) => (t.text ??= searchText(t.label, t.description, t.owner, t.store));
const columnText = (c) =>
  (c.text ??= searchText(`${c.table.label}.${c.name}`, c.description, c.type, c.owner, c.formula));
const jobText = (j) => (j.text ??= searchText(j.id, j.description, j.owner, j.kind, j.tags));
const ruleText = (r) =>
  (r.text ??= searchText(
    r.job.id,
    r.description,
    r.message,
    r.owner,
    r.sql,
    r.tables.map((table) => table.label),
  ));

const ownerCell = [...owners.keys()].some(Boolean) && ((thing) => ownerLink(thing.owner));

function tablesPage() {
  const description = "Every table, view and file that the pipeline reads or writes.";
  const tests = { ...GAPS, "No rule": hasNoRule, "Unknown columns": (table) => table.open };
  return [
    heading({ title: "Tables", description }),
    filtered(tables, { noun: "table", text: tableText, tests, render: tableGrid }),
  ];
}

function tableGrid(some) {
  return grid(some, {
    Name: tableLink,
    Kind: (table) => tag(kindOf(table)),
    Description: (table) => markdown(table.description),
    Owner: ownerCell,
    Columns: ({ columns, open }) =>
      columns.length ? number(columns.length) + (open ? "+" : "") : muted("unknown"),
    Described: (table) => meter(percentDescribed(table.columns)),
    Rules: (table) => (table.rules.length ? number(table.rules.length) : muted("–")),
  });
}

function dictionaryPage() {
  const description = "Each column's meaning, owner and source.";
  const tests = {
    ...GAPS,
    "Inherited description": (column) => isInherited(column, "description"),
    "Unknown origin": (column) => column.status === "unknown",
  };
  return [
    heading({ title: "Dictionary", description }),
    unknownColumnsNotice(),
    filtered(columns, { noun: "column", text: columnText, tests, render: columnGrid }),
  ];
}

function unknownColumnsNotice() {
  const open = tables.filter((table) => table.open);
  const text = `${count(open.length, "table")} may have columns that are not listed here:`;
  const attributes = { role: "group", "aria-label": "Tables with unknown columns" };
  return open.length > 0 && h("div.notice.subjects", attributes, text, list(open, tableLink, 12));
}

function columnGrid(some, name = columnLink, chosen = null) {
  const cells = {
    Column: name,
    Type: (column) => column.type && h("code", column.type),
    Description: (column) => [
      columnDescription(column),
      column.formula && h("p.formula", column.formula),
    ],
    Owner: ownerCell,
    Source: (column) => sourceOf(column, 3),
  };
  return grid(some, cells, (column) => column === chosen);
}

function columnDescription(column) {
  return column.description && [markdown(column.description), inheritedTag(column, "description")];
}

function inheritedTag(column, key) {
  const title = `This ${key} comes from the column that it is a copy of`;
  return isInherited(column, key) && h("span.tag.inherited", { title }, "inherited");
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
    Description: (job) => markdown(job.description),
    Owner: ownerCell,
    Writes: (job) => list(job.writes, tableLink, 3),
  });
}

function ownersPage() {
  const name = (owner) => h("a.name", { href: ownerAddress(owner.name) }, owner.name || "No owner");
  return [
    heading({ title: "Owners", description: "Who owns each table, column, rule and node." }),
    grid([...owners.values()], {
      Owner: name,
      Tables: holdings,
      Columns: (owner) => number(owner.columns.length),
      Described: (owner) => meter(percentDescribed(owner.columns)),
      Nodes: (owner) => number(owner.jobs.length),
      Rules: (owner) => number(owner.rules.length),
    }),
  ];
}

/** An owner's own tables, and then the other tables in which they own some columns. */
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
  const unchecked = tables.filter((table) => !isFile(table) && hasNoRule(table));
  const approximate =
    "This plan is from an earlier release, and does not say what each rule reads. A rule is " +
    "listed on every table of its node. Compile again for exact lists.";
  return [
    heading({ title: "Quality", description: "What a run checks, and what a failed check does." }),
    rules.some((rule) => rule.isApproximate) && h("p.notice", approximate),
    filtered(rules, { noun: "rule", text: ruleText, render: ruleGrid }),
    unchecked.length > 0 && section("Tables with no rule", unchecked.length, tableGrid(unchecked)),
  ];
}

const messageOf = ({ message }) =>
  message && h("p.prose", muted("If broken, it says "), h("q", message));

function ruleGrid(some) {
  return grid(some, {
    Rule: (rule) => [jobLink(rule.job), markdown(rule.description) || messageOf(rule)],
    On: (rule) => list(rule.tables, tableLink, 3),
    Effect: (rule) => [tag(EFFECTS[rule.effect], rule.effect), h("p.muted", `if ${rule.when}`)],
    Query: (rule) => [sqlBlock(rule.sql), rule.fix && [h("p.muted", "Fix"), sqlBlock(rule.fix)]],
    Owner: ownerCell,
  });
}
