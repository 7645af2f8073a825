// Descriptions and the documents' prose. markdown.py has already turned their Markdown into trees.

const treeByText = new Map(Object.entries(content.markdown));

/** A tree is a string, or `[tag, optional attributes, ...children]`. */
function elementOf(tree) {
  if (!Array.isArray(tree)) return tree;
  const [name, ...rest] = tree;
  return h(name, ...rest.map(elementOf));
}

const prose = (trees) => trees.length > 0 && h("div.prose", trees.map(elementOf));
const markdown = (text) => text && prose(treeByText.get(text) ?? [["p", text]]);
const withoutMarkup = (text) => (treeByText.has(text) ? textOf(treeByText.get(text)) : text);

/** The prose about a table or a node. Each passage is titled with the heading that it is under. */
function aboutSection(some) {
  const passage = ({ title, tree }) => h("article", h("h3", title), prose(tree));
  const written = unique(some).filter(({ text }) => text);
  return written.length > 0 && section("About", 0, h("div.paper", written.map(passage)));
}

/** The commentary at the start of the first document, up to the first section that runs. */
function introduction() {
  const end = passages.findIndex((each) => !each.is_commentary || each.file !== passages[0].file);
  const opening = passages.slice(0, end < 0 ? undefined : end);
  return opening.length > 0 && h("section", passageList(opening));
}

function documentPage() {
  const text = (passage) => searchText(passage.file, passage.title, passage.text);
  return [
    heading({ title: "Document", description: "The prose under each heading, in order." }),
    filtered(passages, { noun: "heading", text, render: passageList }),
  ];
}

function passageList(some) {
  if (!some.length) return nothingHere();
  const hasSeveralFiles = passages[0].file !== passages.at(-1).file;
  function article(passage) {
    const { file, title, level, tree, jobs, tables, columns } = passage;
    const links = [...jobs.map(jobLink), ...tables.map(tableLink), ...columns.map(columnLink)];
    return h(
      "article",
      hasSeveralFiles && level < 2 && h("p.eyebrow", file),
      title && h(level === 1 ? "h2" : "h3", title),
      prose(tree),
      passage.text && h("div.subjects", list(links, (link) => link)),
    );
  }
  const holder = h("div");
  return h("div.paper", holder, growing(holder, some, article));
}
