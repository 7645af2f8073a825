// The page of one table, and of one of its columns.

const INFLUENCE_KINDS = { join: "join", filter: "filter", group_by: "grouping", sort: "sort" };

function tablePage(label = "", name) {
  const table = tableByLabel.get(label.toLowerCase()) ?? tableById.get(label);
  if (!table) return missingPage("table", label);
  const chosen = table.columnByName.get(name?.toLowerCase());
  const ownName = (column) => h("a.name", { href: columnAddress(column) }, column.name);
  const render = (some) => columnGrid(some, ownName, chosen);
  const place = isFile(table) ? [] : [table.store, table.schema];
  return [
    heading({
      above: [kindOf(table), ...place].filter(Boolean).join(" · "),
      title: table.label,
      description: table.description,
      notes: ownerLink(table.owner),
      shared: true,
    }),
    name && !chosen && h("p.notice", `This table has no column named “${name}”.`),
    chosen
      ? h("div.split.of-column", tableCloseup(table, chosen), columnPanel(chosen))
      : [h("div.split", tableCloseup(table), tablePanel(table)), lineageLists(table, tableLink)],
    aboutSection([...(chosen?.passages ?? []), ...table.passages]),
    section(
      "Columns",
      table.columns.length,
      table.open && h("p.notice", "It may have columns that the pipeline never names."),
      table.columns.length > MOST_ROWS
        ? filtered(table.columns, { noun: "column", text: columnText, render })
        : table.columns.length > 0 && render(table.columns),
    ),
    table.rules.length > 0 && section("Quality rules", table.rules.length, ruleGrid(table.rules)),
    table.writers.length > 0 && section("SQL", 0, writersSql(table, chosen)),
  ];
}

function writersSql(table, chosen) {
  const holder = h("div");
  const sql = (job) => h("div.listing", h("h3", jobLink(job)), sqlBlock(job.sql, chosen?.name));
  return [holder, growing(holder, table.writers, sql, 3)];
}

const influenceTag = (kind) => tag(INFLUENCE_KINDS[kind] ?? kind);

function tablePanel(table) {
  const influence = ({ column, kind }) => [columnLink(column), " ", influenceTag(kind)];
  const unknown = table.influences_unknown;
  const influences = list(table.influences, influence);
  const { up, down } = pathThrough(table);
  const mayRead = (job) => [table.store, "*"].some((store) => job.unanalysed.includes(store));
  const unanalysed = jobs.filter((job) => mayRead(job) && !job.reads.includes(table));
  return h(
    "aside.panel",
    { "aria-label": "About this table" },
    table.columns.length > 0 && h("p.hint", "Choose a column to highlight its lineage."),
    facts({
      Lineage: `${count(up.length, "table")} upstream, ${number(down.length)} downstream`,
      "Written by": list(table.writers, jobLink),
      "Built from": list(table.up, tableLink),
      "Its rows depend on": unknown
        ? [influences, h("p", tag("unknown", "warns"), " ", muted(unknown))]
        : influences,
      "Read by": list(table.readers, jobLink),
      "May be read by SQL that is not analysed, in": list(unanalysed, jobLink),
    }),
  );
}

/** Links to what is written from the tables of these columns in a way that was not traced. */
function untracedLinks(affected) {
  const [known, sources] = [new Set(affected), new Set(affected.map((column) => column.table))];
  const readers = jobs.filter((job) => job.reads.some((table) => sources.has(table)));
  return unique(readers.flatMap((job) => job.writes)).flatMap((table) => {
    const untraced = table.columns.filter((each) => each.status !== "resolved" && !known.has(each));
    const rest = table.open ? [[tableLink(table), muted(" (unknown columns)")]] : [];
    return [...untraced.map(columnLink), ...rest];
  });
}

function columnPanel(column) {
  const { up, down } = pathThrough(column);
  const origins = up.filter((source) => !source.up.length);
  const isDirect = origins.every((origin) => column.up.includes(origin));
  const decided = ({ table, kind }) => [tableLink(table), " ", influenceTag(kind)];
  const isRetyped = column.declaredType?.toUpperCase() !== column.type?.toUpperCase();
  const close = { href: tableAddress(column.table), "aria-label": "Back to the whole table" };
  return h(
    "aside.panel",
    { "aria-label": "About this column" },
    h("div.row", h("h2", column.name), tag(column.type), h("a.close", close, "×")),
    h("div.summary", columnDescription(column) || muted("No description.")),
    facts({
      [`Flows into ${count(down.length, "column")}`]:
        list(down, columnLink, 4) || muted("None found"),
      "May also flow into": list(untracedLinks([column, ...down]), (link) => link, 4),
      "Decides the rows of": list(column.decides, decided, 4),
      "Comes from": sourceOf(column),
      "Starts at": !isDirect && list(origins, columnLink),
      Formula: column.formula && h("p.formula", column.formula),
      Owner: column.owner && [ownerLink(column.owner), " ", inheritedTag(column, "owner")],
      "Declared type": isRetyped && column.declaredType && h("code", column.declaredType),
      "Declared sources": list(column.declared ?? [], (name) => h("code", name)),
    }),
  );
}
