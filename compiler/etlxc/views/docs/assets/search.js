// Search: every word must be found. A match in a name ranks above one in a description or in SQL.

const SUGGESTIONS = 8;
let searchIndex;

function buildIndex() {
  const entry = (kind, name, title, href, about, text) => {
    return { kind, name: name.toLowerCase(), title, href, about, text };
  };
  const fullName = (column) => prefixOf(column) + column.name;
  const named = [...owners.keys()].filter(Boolean);
  const allOf = (job) => searchText(jobText(job), job.rules.map(ruleText), job.sql);
  function passageEntry({ file, title = file, text }) {
    const href = `#document?${new URLSearchParams({ q: title })}`;
    return entry("prose", "", title, href, "", searchText(title, text));
  }
  return [
    ...tables.map((t) =>
      entry(t.kind, t.label, t.label, tableAddress(t), t.description, tableText(t)),
    ),
    ...named.map((name) => entry("owner", name, name, ownerAddress(name), "", searchText(name))),
    ...columns.map((c) =>
      entry("column", c.name, fullName(c), columnAddress(c), c.description, columnText(c)),
    ),
    ...jobs.map((j) => entry("node", j.label, j.id, jobAddress(j), j.description, allOf(j))),
    ...passages.filter(({ text }) => text).map(passageEntry),
  ];
}

function search(query) {
  const words = wordsOf(query);
  if (!words.length) return [];
  const whole = words.join(" ");
  const ranks = [
    ({ name, title }) => name === whole || title.toLowerCase() === whole,
    ({ name }) => name.startsWith(whole),
    ({ name }) => words.every((word) => name.includes(word)),
    ({ title }) => words.every((word) => title.toLowerCase().includes(word)),
    () => true,
  ];
  const ranked = ranks.map(() => []);
  for (const entry of (searchIndex ??= buildIndex())) {
    if (words.every((word) => entry.text.includes(word))) {
      ranked[ranks.findIndex((test) => test(entry))].push(entry);
    }
  }
  return ranked.flat();
}

function resultGrid(results) {
  return grid(results, {
    Name: ({ href, title }) => h("a.name", { href }, title),
    Kind: ({ kind }) => tag(kind),
    Description: ({ about }) => markdown(about),
  });
}

function searchPage(query = "") {
  const results = search(query);
  const above = count(results.length, "result");
  return [heading({ above, title: `Search: ${query}` }), resultGrid(results)];
}

/** Shown when a link's target no longer exists, such as after a rename. */
function missingPage(kind, name) {
  const description = `This plan has no ${kind} named “${name}”.`;
  const results = search(name);
  return [
    heading({ title: "Not found", description }),
    results.length > 0 && section("Similar", results.length, resultGrid(results)),
  ];
}

function startSearch(input, listbox) {
  let options = [];
  let active = 0;

  function suggest() {
    const results = search(input.value);
    const all = results.length ? `See all ${count(results.length, "result")}` : "Nothing found";
    const shown = [
      ...results.slice(0, SUGGESTIONS),
      { href: address("search", input.value), about: all },
    ];
    options = shown.map(({ href, title, kind, about }, index) => {
      const attributes = { href, id: `suggestion-${index}`, role: "option", tabindex: -1 };
      const summary = h("small", withoutMarkup(about));
      return h("a", attributes, title && h("b", title), tag(kind), summary);
    });
    listbox.replaceChildren(...options);
    setOpen(Boolean(input.value.trim()));
    activate(0);
  }

  function setOpen(isOpen) {
    listbox.hidden = !isOpen;
    input.setAttribute("aria-expanded", isOpen);
  }

  function activate(index) {
    active = (index + options.length) % options.length;
    options.forEach((option, i) => option.setAttribute("aria-selected", i === active));
    input.setAttribute("aria-activedescendant", options[active].id);
  }

  function leave() {
    input.value = "";
    document.querySelector("main").focus({ preventScroll: true });
  }

  const keys = {
    ArrowDown: () => activate(active + 1),
    ArrowUp: () => activate(active - 1),
    Enter: () => listbox.hidden || options[active].click(),
    Escape: leave,
  };
  function onkeydown(event) {
    if (!keys[event.key] || event.isComposing) return;
    event.preventDefault();
    keys[event.key]();
  }
  fill(input, [{ onkeydown, oninput: suggest, onfocus: suggest, onblur: () => setOpen(false) }]);
  // The input must keep the focus on mousedown, or the list would close before the click lands.
  fill(listbox, [{ onmousedown: (event) => event.preventDefault(), onclick: leave }]);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input[type=search]")) return;
    event.preventDefault();
    input.focus();
  });
}
