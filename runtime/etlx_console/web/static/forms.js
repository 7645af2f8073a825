// Send forms without leaving the page, so that a refusal loses nothing that was typed.

import { pageOf, redraw } from "./live.js";

// Long enough for a sitting, and too short for tomorrow's run to get today's date.
const DATE_KEPT_SECONDS = 2 * 60 * 60;
const toast = document.getElementById("toast");

function say(message) {
  toast.textContent = message;
  toast.hidden = false;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

async function send(form, button) {
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(url, { method: "POST", body });
  if (response.redirected && "stay" in form.dataset) return redraw();
  if (response.redirected) {
    form.dispatchEvent(new Event("accepted"));
    return location.assign(response.url);
  }
  const page = await pageOf(response);
  const problem = page.getElementById("problem");
  if (problem) say(problem.textContent);
  else if (!page.querySelector("main")) say(`The console answered ${response.status}.`);
  else form.dispatchEvent(new CustomEvent("answered", { detail: page }));
}

async function onSubmit(event) {
  const { target: form, submitter: button } = event;
  closeMenus(null);
  if ((button?.getAttribute("formmethod") ?? form.getAttribute("method")) !== "post") return;
  event.preventDefault();
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = "true";
  try {
    await send(form, button);
  } catch {
    say("The console does not answer. Is it still running?");
  } finally {
    document.body.ariaBusy = null;
  }
}

function onChange({ target }) {
  if (!target.matches("#order [name=date]") || !target.value) return;
  const path = target.dataset.cookiePath;
  document.cookie = `etlx-date=${target.value}; path=${path}; max-age=${DATE_KEPT_SECONDS}; samesite=strict`;
  redraw().catch(() => {}); // the next step depends on the date
}

function onClick(event) {
  // The second click of a double click would press whatever has taken the button's place.
  if (event.detail > 1 && event.target.closest("button")) return event.preventDefault();
  toast.hidden = true;
  closeMenus(event.target);
}

export function setUpForms() {
  document.addEventListener("submit", onSubmit);
  document.addEventListener("change", onChange);
  document.addEventListener("click", onClick);
  document.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    toast.hidden = true;
    closeMenus(null);
  });
}
