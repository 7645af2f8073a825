// Pieces that several pages use. A long list shows its first items and a "Show more" button.

const ROWS_AT_ONCE = 100;

const muted = (...text) => h("span.muted", text);
const nothingHere = () => h("p.empty", "Nothing here.");
const tag = (text, look = "plain") => text && h(`span.tag.${look}`, text);
const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

function heading({ above, title, description, notes, shared }) {
  return h(
    "header.heading",
    above && h("p.eyebrow", above),
    h("div.row", h("h1", title), notes, shared && copyButton("Copy link", () => location.href)),
    description && h("div.lead", markdown(description)),
  );
}

function section(title, total, ...body) {
  return h("section", h("h2", title, total > 0 && h("span.total", number(total))), body);
}

function copyButton(label, text) {
  const element = button(label, copy, { class: "copy", "aria-live": "polite" });
  async function copy() {
    try {
      await navigator.clipboard.writeText(text());
      element.textContent = "Copied";
    } catch {
      element.textContent = "The browser does not allow copying";
    }
    setTimeout(() => (element.textContent = label), 2000);
  }
  return element;
}

/** Puts the first items into `holder`, and returns the "Show more" button. */
function growing(holder, items, render, first = ROWS_AT_ONCE) {
  let shown = 0;
  const more = button("", showNext, { class: "more" });
  function show(howMany) {
    const added = items.slice(shown, (shown += howMany)).map(render);
    holder.append(...added);
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    return added;
  }
  function showNext() {
    show(ROWS_AT_ONCE)[0].querySelector("a")?.focus({ preventScroll: true });
  }
  show(first);
  return more;
}

function list(items, render, first = 6) {
  const holder = h("ul.list");
  return items.length > 0 && [holder, growing(holder, items, (i) => h("li", render(i)), first)];
}

/** A table. `cells` maps each heading to the function that fills its cells. False hides it. */
function grid(items, cells, isCurrent = () => false) {
  if (!items.length) return nothingHere();
  const titles = Object.keys(cells).filter((title) => cells[title]);
  const renderers = titles.map((title) => cells[title]);
  const row = (item) =>
    h(
      "tr",
      { class: isCurrent(item) && "current" },
      renderers.map((cell) => h("td", cell(item))),
    );
  const head = h(
    "tr",
    titles.map((title) => h("th", { scope: "col" }, title)),
  );
  const body = h("tbody");
  return h("div.grid", h("table", h("thead", head), body), growing(body, items, row));
}

/** Lists everything upstream and downstream of a table or a node, nearest first. */
function lineageLists(thing, link) {
  const path = pathThrough(thing);
  function side(title, way) {
    const all = withoutGates(path[way]);
    const direct = new Set(throughGates(thing[way], way));
    const entry = (other) => [link(other), direct.has(other) && [" ", tag("direct")]];
    return h(
      "section",
      { "aria-label": title },
      h("h2", title, " ", h("span.total", number(all.length))),
      h("div.paper", list(all, entry, ROWS_AT_ONCE) || muted("Nothing.")),
    );
  }
  return h("div.lineage", side("Upstream", "up"), side("Downstream", "down"));
}

/** A definition list, from `{label: value}` or `[label, value]` pairs, less empty values. */
function facts(values) {
  const entries = Array.isArray(values) ? values : Object.entries(values);
  const given = entries.filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

/** Null if there are no columns. */
function percentDescribed(some) {
  const done = some.filter((column) => column.description).length;
  return some.length ? Math.floor((100 * done) / some.length) : null;
}

function meter(percent) {
  if (percent === null) return muted("–");
  const bar = inPixels(h("i"), { width: percent * 0.56 });
  return h("span.meter", h("span", { "aria-hidden": "true" }, bar), `${percent}%`);
}
