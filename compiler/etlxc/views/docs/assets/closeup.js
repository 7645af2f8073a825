// Draws a close-up: a few tables or jobs as cards, joined by wires. The cards keep their order in
// the layout of the whole graph, with the gaps removed.
//
// A stack is a column of the picture. A slot is a place in a stack, for a card or for a lane, which
// carries wires past the stack's cards. A port is the point of a slot at which a wire ends.

const CARD = { width: 196, head: 46, row: 26, foot: 6, gap: 16, gutter: 56, lane: 10, margin: 20 };
const MOST_LANES = 12;

/**
 * A card is `{thing, href, title, detail, look, rows: [{thing, href, title, detail}], note}`, where
 * a thing is a table, a column or a job. A wire is a `[source, target]` pair of things. The card of
 * `focus` is outlined, and the path through `chosen` is highlighted.
 */
function closeup({ cards, wires, focus, chosen, footer }) {
  const ports = new Map();
  const stacks = stackCards(cards, ports);
  const routes = wires.map(([source, target]) => route(source, target, ports, stacks));
  const size = positionStacks(stacks);
  const paths = routes.map((stops) => svg("path", { d: wirePath(stops) }));
  const links = new Map();
  const picture = h(
    "div.closeup",
    { role: "group", "aria-label": "Lineage. Arrow keys move, and Enter opens." },
    svg("svg", { ...size, "aria-hidden": "true" }, paths),
    cards.map((card) => cardElement(card, ports.get(card.thing).slot, card.thing === focus, links)),
  );

  const things = new Map([...links].map(([thing, link]) => [link, thing]));
  const thingAt = (element) => {
    const thing = things.get(element.closest("a"));
    return thing?.columns ? undefined : thing; // Pointing at a table keeps the column's highlight.
  };
  lightOnVisit(picture, thingAt, (thing) => light(picture, links, wires, paths, thing), chosen);
  const stops = new Map([...links].map(([thing, link]) => [link, pointOf(ports.get(thing))]));
  const linked = (link) => neighboursOf(things.get(link)).map((thing) => links.get(thing));
  const start = links.get(chosen ?? focus);
  start.setAttribute("aria-current", "true");
  arrowKeys(picture, stops, start, linked);

  const { x, y } = stops.get(start);
  const centre = { x: x + CARD.width / 2, y };
  return viewport(inPixels(picture, size), { ...size, centre, legible: 0.75, footer });
}

/** Returns the stacks, and adds a port to `ports` for each card and row. */
function stackCards(cards, ports) {
  const xs = unique(cards.map((card) => card.thing.place.x)).sort((a, b) => a - b);
  const stacks = new Map(xs.map((x, index) => [x, { index, slots: [], lanes: new Map() }]));
  for (const { thing, rows, note } of cards) {
    const stack = stacks.get(thing.place.x);
    const lines = rows.length + Boolean(note);
    const height = CARD.head + (lines && lines * CARD.row + CARD.foot);
    const slot = { stack, rank: thing.place.y, height, gap: CARD.gap };
    stack.slots.push(slot);
    ports.set(thing, { slot, offset: CARD.head / 2 });
    rows.forEach((row, i) =>
      ports.set(row.thing, { slot, offset: CARD.head + (i + 0.5) * CARD.row }),
    );
  }
  return [...stacks.values()];
}

/** The ports that a wire passes through. Wires from one source share their lanes. */
function route(source, target, ports, stacks) {
  const [from, to] = [ports.get(source), ports.get(target)];
  const crossed = stacks.slice(from.slot.stack.index + 1, to.slot.stack.index);
  if (crossed.length > MOST_LANES) return [from, to];
  const lanes = crossed.map((stack, i) => {
    if (!stack.lanes.has(source)) {
      const share = (i + 1) / (crossed.length + 1);
      const rank = from.slot.rank + (to.slot.rank - from.slot.rank) * share + from.offset / 1000;
      const slot = { stack, rank, height: 0, gap: CARD.lane };
      stack.slots.push(slot);
      stack.lanes.set(source, { slot, offset: 0 });
    }
    return stack.lanes.get(source);
  });
  return [from, ...lanes, to];
}

function positionStacks(stacks) {
  const heightOf = ({ slots }) => slots.reduce((sum, slot) => sum + slot.height + slot.gap, 0);
  const tallest = Math.max(...stacks.map(heightOf));
  for (const stack of stacks) {
    let y = CARD.margin + (tallest - heightOf(stack)) / 2;
    for (const slot of stack.slots.sort((a, b) => a.rank - b.rank)) {
      slot.x = CARD.margin + stack.index * (CARD.width + CARD.gutter);
      slot.y = Math.round(y + slot.gap / 2);
      y += slot.height + slot.gap;
    }
  }
  const width = stacks.length * (CARD.width + CARD.gutter) - CARD.gutter;
  return { width: width + 2 * CARD.margin, height: tallest + 2 * CARD.margin };
}

const pointOf = ({ slot, offset }) => ({ x: slot.x, y: slot.y + offset });

function wirePath(ports) {
  const [first, ...rest] = ports.map(pointOf);
  if (rest[0].x <= first.x) return returnPath(first, rest[0]);
  let [path, from] = [`M${first.x + CARD.width} ${first.y}`, first];
  for (const to of rest) {
    const [start, bend] = [from.x + CARD.width, CARD.gutter / 2];
    path += `H${start}C${start + bend} ${from.y} ${to.x - bend} ${to.y} ${to.x - 6} ${to.y}`;
    from = to;
  }
  return `${path}h5m-4-3.5l4 3.5l-4 3.5`;
}

/** A wire that runs backwards, or within one stack. It enters its target from the right. */
function returnPath(from, to) {
  const end = to.x + CARD.width;
  const [start, bend] = from.x === to.x ? [end, end + 24] : [from.x, from.x - 24];
  const curve = `M${start} ${from.y}C${bend} ${from.y} ${end + 24} ${to.y} ${end + 6} ${to.y}`;
  return `${curve}h-5m4-3.5l-4 3.5l4 3.5`;
}

function cardElement(card, { x, y }, isFocus, links) {
  const position = { left: x, top: y, width: CARD.width };
  if (card.thing.is_gate) return inPixels(h("div.gate"), position);
  function link(selector, { thing, href, title, detail }) {
    const element = h(selector, { href, title }, h("b", title), h("small", detail));
    links.set(thing, element);
    return element;
  }
  const element = h(
    `div.card.${card.look}${isFocus ? ".focus" : ""}`,
    link("a.head", card),
    card.rows.map((row) => link("a.line", row)),
    card.note && h("span.line.muted", card.note),
  );
  return inPixels(element, position);
}

function light(picture, links, wires, paths, chosen) {
  const path = chosen && pathThrough(chosen);
  const above = new Set(path?.up);
  picture.classList.toggle("tracing", Boolean(path));
  for (const [thing, link] of links) {
    const side = thing === chosen ? "chosen" : above.has(thing) ? "up" : path?.has(thing) && "down";
    for (const name of ["chosen", "up", "down"]) link.classList.toggle(name, side === name);
  }
  wires.forEach((wire, i) => {
    const side = path?.side(...wire) ?? "";
    paths[i].setAttribute("class", side);
    if (side) paths[i].parentNode.append(paths[i]); // Draw it over the other wires.
  });
}
