// Keep a page current: when the registry changes, fetch the page again and patch in what differs.

import { spellTimes } from "./times.js";

const POLL_MILLISECONDS = 700;
const main = document.querySelector("main");
let latestRequest = 0;

export async function pageOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  spellTimes(page);
  return page;
}

export async function redraw() {
  const request = ++latestRequest;
  const url = new URL(location);
  const date = document.forms.order?.elements.date.value;
  if (date) url.searchParams.set("date", date);
  const page = await pageOf(await fetch(url));
  if (request !== latestRequest) return;
  patch(main, page.querySelector("main"));
  document.dispatchEvent(new Event("redrawn"));
}

export async function keepLive() {
  const offline = document.getElementById("offline");
  let effort = 0;
  while (main.dataset.stamp) {
    // A big page redraws less often, and leaves the machine to the run.
    await new Promise((resolve) => setTimeout(resolve, Math.max(POLL_MILLISECONDS, 3 * effort)));
    if (document.hidden) continue;
    const began = performance.now();
    try {
      const stamp = await (await fetch("/changes")).text();
      if (stamp !== main.dataset.stamp) await redraw();
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
    effort = Math.min(performance.now() - began, 2000);
  }
}

// Elements stay where they can, so focus, scrolling, typed text and open sections do too.
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    old.replaceWith(fresh);
  } else if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!old.hasAttribute("data-keep") && !old.isEqualNode(fresh)) {
    patchAttributes(old, fresh);
    const olds = [...old.childNodes];
    const freshes = [...fresh.childNodes];
    freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
    olds.slice(freshes.length).forEach((child) => child.remove());
  }
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}
