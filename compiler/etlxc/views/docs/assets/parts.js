// Pieces that several pages use. Long lists grow on request, so no page is ever large.

const ROWS_AT_ONCE = 100;

const muted = (...text) => h("span.muted", text);
const prose = (text) => text && h("p.prose", text);
const tag = (text, look = "plain") => text && h(`span.tag.${look}`, text);
const button = (label, onclick, attributes) =>
  h("button", { type: "button", onclick, ...attributes }, label);

function heading({ above, title, description, notes, shared }) {
  return h(
    "header.heading",
    above && h("p.eyebrow", above),
    h("div.row", h("h1", title), notes, shared && copyButton("Copy link", () => location.href)),
    description && h("p.lead", description),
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

/** Fills `holder` with the first items, and gives the button that adds the next ones. */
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

/** `cells` maps each heading to a function of an item, or to false to leave it out. */
function grid(items, cells, isCurrent = () => false) {
  if (!items.length) return h("p.empty", "Nothing here.");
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

/** `{label: value}`, leaving out what is empty. */
function facts(values) {
  const entries = Array.isArray(values) ? values : Object.entries(values);
  const given = entries.filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);
const haystack = (...texts) => texts.flat().filter(Boolean).join("\n").toLowerCase();

/** A box that narrows `items` by their `text`, and a tick box for each of `gaps`. */
function filtered(items, { noun, text, gaps = {}, render }) {
  const words = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  const ticks = Object.entries(gaps).map(([label, test]) => {
    return { label, test, box: h("input", { type: "checkbox" }) };
  });
  const [status, results] = [h("span.muted", { role: "status" }), h("div")];
  function update() {
    const wanted = wordsOf(words.value);
    const kept = items.filter(
      (item) =>
        ticks.every(({ box, test }) => !box.checked || test(item)) &&
        wanted.every((word) => text(item).includes(word)),
    );
    const part = kept.length < items.length ? `${number(kept.length)} of ` : "";
    status.textContent = part + count(items.length, noun);
    results.replaceChildren(render(kept));
  }
  update();
  const labels = ticks.map(({ box, label }) => h("label", box, label));
  return [h("div.filters", { oninput: update }, words, labels, status), results];
}

/** The share of some columns that have a description. */
function described(some) {
  const done = some.filter((column) => column.description).length;
  return some.length ? Math.floor((100 * done) / some.length) : null;
}

function meter(percent) {
  if (percent === null) return muted("–");
  const bar = inPixels(h("i"), { width: percent * 0.56 });
  return h("span.meter", h("span", { "aria-hidden": "true" }, bar), `${percent}%`);
}
