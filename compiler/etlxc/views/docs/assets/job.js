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
  if (!job || job.is_gate) return missingPage("node", id);
  return [
    heading({
      above: `${job.kind} · ${job.file}`,
      title: job.id,
      description: job.description,
      notes: [ownerLink(job.owner), job.tags.map((name) => tag(name))],
      shared: true,
    }),
    h("div.split", jobCloseup(job), jobPanel(job)),
    lineageLists(job, jobLink),
    aboutSection(job.passages),
    section("SQL", 0, sqlBlock(job.sql)),
    job.rules.length > 0 && section("Quality rules", job.rules.length, ruleGrid(job.rules)),
  ];
}

/** A job's edges, with those of the gates that it follows in place of the edges to these gates. */
function edgesOf(job) {
  const gates = (each) => each.needs.filter((need) => need.is_gate);
  const edges = reach([job], gates).flatMap((each) => each.edges);
  return edges.filter((edge) => !jobById.get(edge.node).is_gate);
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
      ["Runs after", list([...Map.groupBy(edgesOf(job), (edge) => edge.node)], need)],
      ["Needed by", list(throughGates(job.dependants, "dependants"), jobLink)],
      ...Object.entries(job.metadata).map(([key, value]) => [key, shown(value)]),
    ]),
  );
}
