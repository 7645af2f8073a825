// Put the picture from `etlxc graph` in the page, and colour each node as its row in the list.

const SMALLEST_SCALE = 0.7;

export async function showGraph() {
  const frame = document.querySelector("[data-graph]");
  if (!frame) return;
  if (!frame.dataset.asked) {
    frame.dataset.asked = "yes";
    await draw(frame).catch(() => (frame.textContent = "The graph could not be drawn."));
  }
  const rows = itemRows();
  for (const node of frame.querySelectorAll("[data-node]")) {
    node.setAttribute("class", `node ${rows.get(node.dataset.node)?.dataset.status ?? ""}`);
  }
}

function itemRows() {
  return new Map([...document.querySelectorAll("[data-item]")].map((row) => [row.dataset.item, row]));
}

async function draw(frame) {
  const text = await (await fetch(frame.dataset.graph)).text();
  // The page allows no inline styles, so the picture's own become a style sheet.
  const [style, css] = text.match(/<style>(.*?)<\/style>/s);
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  document.adoptedStyleSheets = [sheet];

  const svg = new DOMParser().parseFromString(text.replace(style, ""), "image/svg+xml").documentElement;
  frame.replaceChildren(svg);
  const width = Number(svg.getAttribute("width"));
  Object.assign(svg.style, { maxWidth: `${width}px`, minWidth: `${width * SMALLEST_SCALE}px` });

  const rows = itemRows();
  for (const node of svg.querySelectorAll("[data-node]")) {
    const link = document.createElementNS(svg.namespaceURI, "a");
    link.setAttribute("href", rows.get(node.dataset.node).querySelector("a").href);
    node.replaceWith(link);
    link.append(node);
  }
  // A big graph's top left corner may be empty, so start at its first node.
  const first = svg.querySelector("a")?.getBoundingClientRect();
  if (first) frame.scrollTop = first.top - frame.getBoundingClientRect().top - frame.clientHeight / 2;
}
