// The editor: a plain textarea, with line numbers, colours and diagnostics painted behind it.

const LINE_HEIGHT = 20;

export function setUpEditor(form) {
  const text = form.elements.source;
  const editor = text && new Editor(text, form.querySelector(".painted"));
  let saved = text?.value;

  form.addEventListener("answered", ({ detail: page }) => {
    const findings = document.getElementById("findings");
    findings.replaceChildren(...page.getElementById("findings").childNodes);
    editor?.showDiagnostics([...findings.querySelectorAll(".diagnostic")]);
    // On a narrow screen the findings are below the editor.
    findings.firstElementChild?.scrollIntoView({ block: "nearest" });
  });
  form.addEventListener("accepted", () => (saved = text?.value));
  window.addEventListener("beforeunload", (event) => text?.value !== saved && event.preventDefault());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit(form.elements.save);
  });
}

class Editor {
  #text;
  #painted;
  #lines = [];
  #kinds = [];
  #marks = [];

  constructor(text, painted) {
    this.#text = text;
    this.#painted = painted;
    text.addEventListener("input", () => this.#read());
    text.addEventListener("scroll", () => this.#paint());
    this.#read();
    new ResizeObserver(() => this.#paint()).observe(text);
  }

  showDiagnostics(elements) {
    this.#marks = elements.map((element) => {
      const { line, column, length, severity, label } = element.dataset;
      const mark = { index: line - 1, start: column - 1, length: Number(length), severity, label };
      element.querySelector("button").addEventListener("click", () => this.#select(mark));
      return mark;
    });
    const firstError = this.#marks.find((mark) => mark.severity === "error");
    if (firstError) this.#select(firstError);
    this.#paint();
  }

  #read() {
    const lines = this.#text.value.split("\n");
    this.#moveMarks(this.#lines, lines);
    this.#lines = lines;
    this.#kinds = kindsOf(lines);
    this.#paint();
  }

  // Marks above an edit stay, those below it move with their lines, and those in it go.
  #moveMarks(before, after) {
    const shorter = Math.min(before.length, after.length);
    let above = 0;
    while (above < shorter && before[above] === after[above]) above++;
    let below = 0;
    while (below < shorter - above && before.at(-1 - below) === after.at(-1 - below)) below++;
    this.#marks = this.#marks.filter(({ index }) => index < above || index >= before.length - below);
    for (const mark of this.#marks) {
      if (mark.index >= above) mark.index += after.length - before.length;
    }
  }

  #select(mark) {
    const lineStart = this.#lines.slice(0, mark.index).reduce((sum, line) => sum + line.length + 1, 0);
    const [before, marked] = partsOf(this.#lines[mark.index] ?? "", mark);
    const start = lineStart + before.length;
    this.#text.focus();
    this.#text.setSelectionRange(start, start + marked.length);
    this.#text.scrollTop = mark.index * LINE_HEIGHT - this.#text.clientHeight / 3;
  }

  #paint() {
    const { scrollTop, scrollLeft, clientHeight } = this.#text;
    const first = Math.max(Math.floor(scrollTop / LINE_HEIGHT) - 1, 0);
    const inView = this.#lines.slice(first, first + clientHeight / LINE_HEIGHT + 3);
    this.#painted.replaceChildren(...inView.map((line, offset) => this.#row(line, first + offset)));
    this.#painted.style.translate = `0 ${first * LINE_HEIGHT - scrollTop}px`;
    this.#painted.style.setProperty("--scrolled", `${scrollLeft}px`);
  }

  #row(line, index) {
    const row = document.createElement("div");
    row.className = this.#kinds[index];
    row.dataset.number = index + 1;
    const mark = this.#marks.find((each) => each.index === index);
    if (!mark) {
      row.append(line);
      return row;
    }
    const [before, marked, after] = partsOf(line, mark);
    const underlined = document.createElement("mark");
    underlined.append(marked);
    row.append(before, underlined, after);
    row.classList.add(mark.severity);
    row.dataset.label = mark.label;
    return row;
  }
}

// The compiler counts characters, where JavaScript counts UTF-16 units.
function partsOf(line, { start, length }) {
  const characters = [...line];
  const cuts = [[0, start], [start, start + length], [start + length]];
  return cuts.map((cut) => characters.slice(...cut).join(""));
}

// Only for colour: the compiler decides what the text means.
function kindsOf(lines) {
  let opening = "";
  return lines.map((line) => {
    const fence = line.match(/^ {0,3}(`{3,}|~{3,})/)?.[1];
    if (fence?.startsWith(opening)) {
      opening = opening ? "" : fence;
      return "fence";
    }
    if (opening) return "code";
    return /^#{1,6} /.test(line) ? "title" : "prose";
  });
}
