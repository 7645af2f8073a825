// Syntax highlighting for SQL. The text itself is shown unchanged.

const SQL_PIECE = /--.*|\/\*[^]*?(?:\*\/|$)|'[^']*'?|"[^"]*"?|[\p{L}\p{N}_]+/gu;
const LONGEST_COLOURED = 200_000;
const KEYWORDS = new Set(
  `all alter and anti as asc attach begin between by case cast commit copy create cross delete desc
  detach distinct drop else end except exists false filter from full group having if in inner insert
  install intersect into is join left like limit load merge not null on or order outer over
  partition pivot qualify recursive replace right schema select semi set table temp then to true
  union unpivot update use using values view when where window with`.split(/\s+/),
);

/** Each occurrence of the name `marked` is highlighted. */
function sqlBlock(text, marked = "") {
  const code = h("code", text.length > LONGEST_COLOURED ? text : colour(text, marked));
  const scroller = h("pre", { tabindex: 0, role: "group", "aria-label": "SQL" }, code);
  return h(
    "div.sql",
    scroller,
    copyButton("Copy", () => text),
  );
}

function colour(text, marked) {
  const pieces = [];
  let end = 0;
  for (const { 0: piece, index } of text.matchAll(SQL_PIECE)) {
    const look = lookOf(piece.toLowerCase(), marked.toLowerCase());
    if (!look) continue;
    pieces.push(text.slice(end, index), h(look, piece));
    end = index + piece.length;
  }
  return [pieces, text.slice(end)];
}

function lookOf(piece, marked) {
  if (piece.startsWith("--") || piece.startsWith("/*")) return "span.comment";
  if (piece.startsWith("'")) return "span.string";
  if (piece === marked || piece === `"${marked}"`) return "mark";
  if (KEYWORDS.has(piece)) return "span.keyword";
  return /^\d+$/.test(piece) ? "span.number" : "";
}
