// The page of one node of the plan.

const REASONS = {
  declared: "declared",
  reads: "writes the input",
  overwrites: "reads first",
  writes_after: "writes first",
  checked: "checks the input",
  unanalysed: "order kept",
  waits: "wait only",
};

function jobPage(id = "") {
  const job = jobById.get(id);
  if (!job) return missingPage("node", id);
  return [
    heading({
      above: `${job.kind} · ${job.file}`,
      title: job.id,
      description: job.description,
      notes: [ownerLink(job.owner), job.tags.map((name) => tag(name))],
      shared: true,
    }),
    h("div.split", jobCloseup(job), jobPanel(job)),
    section("SQL", 0, sqlBlock(job.sql)),
    job.rules.length > 0 && section("Quality rules", job.rules.length, ruleGrid(job.rules)),
  ];
}

function jobPanel(job) {
  const need = ([id, edges]) => [
    jobLink(jobById.get(id)),
    unique(edges.map((edge) => REASONS[edge.reason])).map((reason) => [" ", tag(reason)]),
  ];
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return h(
    "aside.panel",
    { "aria-label": "About this node" },
    h("a", { href: address("pipeline", job.id) }, "Show in the whole pipeline"),
    facts([
      ["Reads", list(job.reads, tableLink)],
      ["Writes", list(job.writes, tableLink)],
      ["Runs after", list([...Map.groupBy(job.edges, (edge) => edge.node)], need)],
      ["Needed by", list(job.dependants, jobLink)],
      ...Object.entries(job.metadata).map(([key, value]) => [key, shown(value)]),
    ]),
  );
}
