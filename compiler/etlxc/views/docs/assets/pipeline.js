// The first page: the totals, and the picture of the whole DAG that `etlxc graph` draws.

const ROLES = { build: "Builds", check: "Checks", deliver: "Delivers", record: "Records" };
const LINES = { solid: "Data", dashed: "Order only", dotted: "Waits" };

function pipelinePage(id) {
  const chosen = jobById.get(id);
  if (id && (!chosen || chosen.is_gate)) return missingPage("node", id);
  return [
    heading({ title: content.title, description: content.description }),
    figures(),
    jobs.length > 0 && pipelinePicture(chosen),
    introduction(),
    section("Nodes", jobs.length, jobList(jobs)),
  ];
}

function figures() {
  const figure = (href, value, label) => h("a", { href }, h("strong", value), label);
  const percent = percentDescribed(columns);
  return h(
    "div.figures",
    figure("#tables", number(tables.length), "Tables and files"),
    figure("#dictionary", number(columns.length), "Columns"),
    figure("#dictionary", percent === null ? "–" : `${percent}%`, "Columns described"),
    figure("#quality", number(rules.length), "Quality rules"),
    figure("#owners", number(owners.size - owners.has("")), "Owners"),
  );
}

function pipelinePicture(chosen) {
  const template = document.getElementById("picture").content;
  const picture = document.importNode(template.firstElementChild, true);
  const boxes = new Map([...picture.querySelectorAll(".node")].map((box, i) => [jobs[i], box]));
  const jobOf = new Map([...boxes].map(([job, box]) => [box, job]));
  const jobAt = (element) => jobOf.get(element.closest(".node"));
  const open = ({ target }) => jobAt(target) && location.assign(jobAddress(jobAt(target)));

  for (const box of boxes.values()) box.setAttribute("role", "link");
  fill(picture, [{ onclick: open, onkeydown: (event) => event.key === "Enter" && open(event) }]);
  lightOnVisit(picture, jobAt, pathLighter(picture, boxes), chosen);
  const start = chosen ?? middleSource();
  const stops = new Map([...boxes].map(([job, box]) => [box, job.place]));
  const linked = (box) => neighboursOf(jobOf.get(box)).map((job) => boxes.get(job));
  arrowKeys(picture, stops, boxes.get(start), linked);

  const drawn = Object.entries({ ...ROLES, ...LINES }).filter(([look]) =>
    picture.querySelector(`.${look}`),
  );
  const [width, height] = ["width", "height"].map((side) => Number(picture.getAttribute(side)));
  return viewport(picture, {
    width,
    height,
    centre: start.place,
    legible: 0.56,
    footer: legend(Object.fromEntries(drawn)),
  });
}

/** The job in the middle of the picture's first column, not counting those with no arrow. */
function middleSource() {
  const linked = jobs.some((job) => job.down.length) ? jobs.filter((job) => job.down.length) : jobs;
  const left = linked.reduce((least, job) => Math.min(least, job.place.x), Infinity);
  const first = linked.filter((job) => job.place.x === left).sort((a, b) => a.place.y - b.place.y);
  return first[first.length >> 1];
}

/** Returns a function that highlights the path through a job, or clears the highlight. */
function pathLighter(picture, boxes) {
  const edges = [...picture.querySelectorAll(".edge:not(.dotted)")];
  return (chosen) => {
    const path = chosen && pathThrough(chosen);
    picture.classList.toggle("tracing", Boolean(path));
    for (const [job, box] of boxes) {
      box.classList.toggle("lit", Boolean(path?.has(job)));
      box.classList.toggle("chosen", job === chosen);
    }
    for (const edge of edges) {
      const side = path?.side(jobById.get(edge.dataset.from), jobById.get(edge.dataset.to));
      for (const name of ["up", "down"]) edge.classList.toggle(name, side === name);
    }
  };
}
