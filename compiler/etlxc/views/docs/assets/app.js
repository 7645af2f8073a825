// Shows the page that the address names.

const PAGES = new Map([
  ["pipeline", pipelinePage],
  ["tables", tablesPage],
  ["table", tablePage],
  ["dictionary", dictionaryPage],
  ["owners", ownersPage],
  ["owner", ownerPage],
  ["quality", qualityPage],
  ["node", jobPage],
  ["search", searchPage],
]);
const main = document.querySelector("main");

// The pages of the tabs are kept as they were left, with their filters and their scroll position.
const kept = new Map();
let shown = {};

function pageAt(name, names) {
  const build = () => h("div.page", PAGES.get(name)?.(...names) ?? missingPage("page", name));
  if (names.length) return { element: build(), top: 0 };
  if (!kept.has(name)) kept.set(name, { element: build(), top: 0 });
  return kept.get(name);
}

/** Gives the element that should have the focus. */
function showPage() {
  const [first, ...names] = currentAddress();
  const name = first || "pipeline";
  const wasInPicture = Boolean(document.activeElement.closest(".closeup"));
  shown.top = scrollY;
  shown = pageAt(name, names);
  main.replaceChildren(shown.element);
  main.querySelector(".viewport")?.dispatchEvent(new Event("shown"));

  const title = [main.querySelector("h1").textContent, names[1]].filter(Boolean).join(".");
  document.title = unique([title, content.title]).join(" · ");
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.dataset.pages.split(" ").includes(name) ? "page" : null;
  }
  scrollTo(0, shown.top);
  // Someone who walks the lineage by keyboard goes on from where they arrived.
  const arrival = wasInPicture && main.querySelector(".closeup [aria-current]");
  return arrival || main;
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

history.scrollRestoration = "manual";
addEventListener("hashchange", () => showPage().focus({ preventScroll: true }));
document.getElementById("theme").addEventListener("click", switchTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
startSearch(document.getElementById("search"), document.getElementById("suggestions"));
showPage();
