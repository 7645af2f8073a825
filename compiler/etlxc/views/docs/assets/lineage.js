// Chooses the cards and wires for the close-up of a table, a column or a job.

// With up to this many tables, each card lists its columns. With more, only the highlighted ones.
const ROOMY_TABLES = 6;
const MOST_ROWS = 16;
const NEAREST = 14;

/** Draws the nearest few of `up` and `down`, with a button that draws them all. */
function nearestFirst({ up, down }, noun, draw) {
  const total = withoutGates(unique([...up, ...down])).length;
  function drawn(most) {
    const some = unique([...firstOf(up, most), ...firstOf(down, most)]);
    const shown = withoutGates(some).length;
    const rest = shown < total && [
      muted(`The nearest ${shown} of ${count(total, noun)}`),
      button("Draw all", () => replace(element, drawn(Infinity))),
    ];
    const element = draw(some, [legend({ up: "Upstream", down: "Downstream" }), rest]);
    return element;
  }
  return drawn(total <= 2 * NEAREST ? total : NEAREST);
}

/** The first `most` things, and the gates that lead to them. */
function firstOf(things, most) {
  return things.slice(0, things.indexOf(withoutGates(things).slice(0, most).at(-1)) + 1);
}

function replace(old, picture) {
  old.replaceWith(picture);
  picture.dispatchEvent(new Event("shown"));
  picture.querySelector("[aria-current]").focus({ preventScroll: true });
}

/** A `[source, target]` pair for each direct link between two of these. */
function wiresAmong(things) {
  const drawn = new Set(things);
  return things.flatMap((target) =>
    target.up.filter((source) => source !== target && drawn.has(source)).map((s) => [s, target]),
  );
}

function jobCloseup(job) {
  const card = (thing) => {
    const detail = [thing.label !== thing.id && thing.section, thing.kind].filter(Boolean);
    const [href, title] = [jobAddress(thing), thing.label];
    return { thing, href, title, detail: detail.join(" · "), look: thing.role, rows: [] };
  };
  return nearestFirst(pathThrough(job), "node", (some, footer) => {
    const drawn = [job, ...some];
    const wires = wiresAmong(drawn);
    return closeup({ cards: drawn.map(card), wires, focus: job, chosen: job, footer });
  });
}

function tableCloseup(table, chosen) {
  const path = chosen && pathThrough(chosen);
  const others = (some) => unique(some.map((column) => column.table)).filter((t) => t !== table);
  const around = path ? { up: others(path.up), down: others(path.down) } : pathThrough(table);
  return nearestFirst(around, "table", (some, footer) => {
    const drawn = [table, ...some];
    const isRoomy = drawn.length <= ROOMY_TABLES;
    const cards = drawn.map((each) => tableCard(each, path, isRoomy || each === table));
    const wires = wiresAmong(cards.flatMap((card) => card.rows.map((row) => row.thing)));
    if (!chosen) wires.push(...unwired(drawn, wires));
    return closeup({ cards, wires, focus: table, chosen, footer });
  });
}

/** Wires for the linked tables that have no wire between their columns, as with `count(*)`. */
function unwired(drawn, wires) {
  const pair = (source, target) => JSON.stringify([source.id, target.id]);
  const wired = new Set(wires.map(([source, target]) => pair(source.table, target.table)));
  return wiresAmong(drawn).filter((wire) => !wired.has(pair(...wire)));
}

function tableCard(table, path, isOpen) {
  const isListed = (column, index) => path?.has(column) || (isOpen && index < MOST_ROWS);
  const listed = table.columns.filter(isListed);
  const left = table.columns.length - listed.length;
  const rows = listed.map((column) => {
    const detail = column.status === "unknown" ? "unknown origin" : column.type?.split("(")[0];
    return { thing: column, href: columnAddress(column), title: column.name, detail };
  });
  return {
    thing: table,
    href: tableAddress(table),
    title: isFile(table) ? table.label.split("/").at(-1) || table.label : table.label,
    detail: [kindOf(table), table.owner].filter(Boolean).join(" · "),
    look: isFile(table) ? "deliver" : "build",
    rows,
    note: isOpen && left > 0 && `and ${count(left, "more column")}`,
  };
}

const kindOf = (table) => (table.writers.length ? table.kind : `outside ${table.kind}`);
