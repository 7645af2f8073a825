// Shows the page that the address names.

const PAGES = new Map([
  ["pipeline", pipelinePage],
  ["document", documentPage],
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

// The pages that were visited last, by address. Back shows the same elements again, so lists stay
// unfolded and pictures stay zoomed.
const MOST_KEPT = 100;
const visited = new Map();
let shown = null;

function leavePage(hash) {
  const scrollers = [document.documentElement, ...main.querySelectorAll(".panel, pre, .grid")];
  shown.scrolls = scrollers.map((element) => [element, element.scrollLeft, element.scrollTop]);
  shown.focused = document.activeElement;
  visited.set(hash, shown);
  if (visited.size > MOST_KEPT) visited.delete(visited.keys().next().value);
}

function enterPage(name, names) {
  const build = () => h("div.page", PAGES.get(name)?.(...names) ?? missingPage("page", name));
  shown = visited.get(location.hash) ?? { element: build(), scrolls: [] };
  // A filter may change its address while it is shown. `leavePage` files it under the new one.
  visited.delete(location.hash);
  main.replaceChildren(shown.element);
  main.querySelector(".viewport")?.dispatchEvent(new Event("shown"));
}

function showPage() {
  const [first, ...names] = currentAddress();
  const name = first || "pipeline";
  enterPage(name, names);
  const title = [main.querySelector("h1").textContent, names[1]].filter(Boolean).join(".");
  document.title = unique([title, content.title]).join(" · ");
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.dataset.pages.split(" ").includes(name) ? "page" : null;
  }
  history.replaceState({ isVisited: true }, "");
}

function navigate({ oldURL }) {
  const isReturn = history.state?.isVisited; // by Back or Forward, and not by a link
  const wasInPicture = document.activeElement.closest(".closeup");
  leavePage(new URL(oldURL).hash);
  showPage();
  scrollTo(0, 0);
  for (const [element, left, top] of isReturn ? shown.scrolls : []) element.scrollTo(left, top);
  const focused = isReturn && main.contains(shown.focused) && shown.focused;
  // After a link in a picture, the focus stays in the picture, so that arrow keys still work.
  const inPicture = wasInPicture && main.querySelector(".closeup [aria-current]");
  (focused || inPicture || main).focus({ preventScroll: true });
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? system) === "dark" ? "light" : "dark";
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
document.getElementById("theme").addEventListener("click", switchTheme);
document.getElementById("skip").addEventListener("click", () => main.focus());
document.querySelector("nav [href='#document']").hidden = !passages.length;
startSearch(document.getElementById("search"), document.getElementById("suggestions"));
showPage();
