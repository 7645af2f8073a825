// A frame around a picture. The browser does the scrolling; this adds dragging and zooming.

// In milliseconds. Without a delay, the highlight would flicker as the pointer crosses the picture.
const HOVER_DELAY = 90;
const ZOOM_STEP = 1.3;
const [SMALLEST_ZOOM, CLOSE_ZOOM, LARGEST_ZOOM] = [0.02, 0.9, 2];

/** Fits the picture's width if that zoom is at least `legible`. Otherwise zooms in on `centre`. */
function viewport(picture, { width, height, centre, legible, footer }) {
  const sheet = h("div.sheet", picture);
  const onscroll = () => (scrolled = [frame.scrollLeft, frame.scrollTop]);
  const frame = h("div.frame", { tabindex: -1, onwheel, onscroll }, sheet);
  let [zoom, scrolled] = [1, null];

  function setZoom(wanted) {
    zoom = Math.min(Math.max(wanted, SMALLEST_ZOOM), LARGEST_ZOOM);
    inPixels(sheet, { width: width * zoom, height: height * zoom });
    picture.style.transform = `scale(${zoom})`;
  }

  /** Keeps the point under (x, y) of the frame where it is. */
  function zoomBy(factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    const across = (frame.scrollLeft + x - sheet.offsetLeft) / zoom;
    const down = (frame.scrollTop + y - sheet.offsetTop) / zoom;
    setZoom(zoom * factor);
    frame.scrollTo(across * zoom + sheet.offsetLeft - x, down * zoom + sheet.offsetTop - y);
  }

  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = frame.getBoundingClientRect();
    zoomBy(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  }

  const fitting = () => Math.min(frame.clientWidth / width, frame.clientHeight / height, 1);

  function start() {
    if (scrolled) return frame.scrollTo(...scrolled);
    const across = Math.min(frame.clientWidth / width, 1);
    setZoom(across >= legible ? across : CLOSE_ZOOM);
    inPixels(frame, { height: Math.ceil(height * zoom) + 32 });
    const [x, y] = [frame.clientWidth / 2, frame.clientHeight / 2];
    frame.scrollTo(centre.x * zoom - x, centre.y * zoom - y);
  }

  function switchScreen() {
    if (document.fullscreenElement) document.exitFullscreen();
    else frame.parentElement.requestFullscreen();
  }

  dragToScroll(frame);
  const controls = h(
    "div.zoom",
    button("−", () => zoomBy(1 / ZOOM_STEP), { "aria-label": "Zoom out" }),
    button("+", () => zoomBy(ZOOM_STEP), { "aria-label": "Zoom in" }),
    button("Fit", () => setZoom(fitting())),
    document.fullscreenEnabled && button("Full screen", switchScreen),
  );
  // The frame has no size until the page that holds it is shown.
  return h("div.viewport", { onshown: start }, frame, h("footer", footer, controls));
}

function dragToScroll(frame) {
  frame.addEventListener("pointerdown", (event) => {
    const onPicture = event.target !== frame || event.offsetX < frame.clientWidth;
    const isDrag = event.pointerType === "mouse" && !event.button && onPicture;
    if (isDrag && !event.target.closest("a, .node")) frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => {
    if (frame.hasPointerCapture(event.pointerId)) {
      frame.scrollBy(-event.movementX, -event.movementY);
    }
  });
}

/** `entries` maps a CSS class to its label. */
function legend(entries) {
  const keys = Object.entries(entries).map(([look, text]) => h("li", h(`i.${look}`), text));
  return h("ul.legend", keys);
}

/**
 * Makes a picture a single tab stop, in which arrow keys move the focus. `stops` maps each element
 * to its `{x, y}`. A key goes to the nearest element of `linked(current)`, or else of all.
 */
function arrowKeys(picture, stops, first, linked) {
  let current = first;
  for (const element of stops.keys()) element.setAttribute("tabindex", element === first ? 0 : -1);
  picture.addEventListener("focusin", ({ target }) => {
    if (!stops.has(target)) return;
    current.setAttribute("tabindex", -1);
    (current = target).setAttribute("tabindex", 0);
  });
  picture.addEventListener("keydown", (event) => {
    const move = MOVES[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    const from = stops.get(current);
    const offset = (to) => ({ x: stops.get(to).x - from.x, y: stops.get(to).y - from.y });
    const ahead = (elements) => elements.filter((to) => stops.has(to) && move(offset(to)));
    const distance = (to) => Math.abs(offset(to).x) * 1e6 + Math.abs(offset(to).y);
    const nearest = (elements) => ahead(elements).sort((a, b) => distance(a) - distance(b))[0];
    (nearest(linked(current)) ?? nearest([...stops.keys()]))?.focus();
  });
}

const MOVES = {
  ArrowLeft: ({ x }) => x < 0,
  ArrowRight: ({ x }) => x > 0,
  ArrowUp: ({ x, y }) => !x && y < 0,
  ArrowDown: ({ x, y }) => !x && y > 0,
};

/** Calls `light` with the thing under the pointer or the focus, or else with `resting`. */
function lightOnVisit(picture, thingAt, light, resting) {
  let [lit, timer] = [];
  function show(thing = resting) {
    clearTimeout(timer);
    if (thing !== lit) light((lit = thing));
  }
  function soon(thing) {
    clearTimeout(timer);
    timer = setTimeout(show, HOVER_DELAY, thing);
  }
  picture.addEventListener("pointermove", ({ target }) => soon(thingAt(target)));
  picture.addEventListener("pointerleave", () => soon());
  picture.addEventListener("focusin", ({ target }) => show(thingAt(target)));
  picture.addEventListener("focusout", () => soon());
  show();
}
