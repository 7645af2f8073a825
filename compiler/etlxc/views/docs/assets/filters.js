// The filters above a list. They are kept in the address, as `?q=WORDS&only=no-owner`.

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);
const searchText = (...texts) => texts.flat().filter(Boolean).join("\n").toLowerCase();
const slugOf = (label) => label.toLowerCase().replaceAll(" ", "-");

/**
 * A list of `items` under a text box, which searches `text(item)`, and a checkbox for each
 * `{label: test}` of `tests`. An item must pass every filter.
 */
function filtered(items, { noun, text, tests = {}, render }) {
  const query = currentQuery();
  const words = h("input", { type: "search", placeholder: "Filter", "aria-label": "Filter" });
  words.value = query.get("q") ?? "";
  const options = Object.entries(tests).map(([label, test]) => {
    const checked = query.getAll("only").includes(slugOf(label));
    return { label, test, box: h("input", { type: "checkbox", checked }) };
  });
  const checkedOptions = () => options.filter(({ box }) => box.checked);
  const [status, results] = [h("span.muted", { role: "status" }), h("div")];

  function update() {
    const [wanted, checked] = [wordsOf(words.value), checkedOptions()];
    const matches = items.filter(
      (item) =>
        checked.every(({ test }) => test(item)) &&
        wanted.every((word) => text(item).includes(word)),
    );
    const part = matches.length < items.length ? `${number(matches.length)} of ` : "";
    status.textContent = part + count(items.length, noun);
    results.replaceChildren(render(matches));
  }

  function oninput() {
    update();
    const only = checkedOptions().map(({ label }) => ["only", slugOf(label)]);
    setQuery(new URLSearchParams([["q", words.value], ...only].filter(([, value]) => value)));
  }

  update();
  const labels = options.map(({ box, label }) => h("label", box, label));
  return [h("div.filters", { oninput }, words, labels, status), results];
}
