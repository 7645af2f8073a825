// Send forms without leaving the page, so that a refusal loses nothing that was typed.

import { pageOf, redraw } from "./live.js";

// Long enough for a sitting, and too short for tomorrow's run to get today's date.
const DATE_KEPT_SECONDS = 2 * 60 * 60;
const toast = document.getElementById("toast");
const dialog = document.getElementById("dialog");

function say(message) {
  toast.textContent = message;
  toast.hidden = false;
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(except)) menu.open = false;
  }
}

// The answer goes where the first request went, and then does what that one would have done.
function ask(question, form) {
  question.toggleAttribute("data-stay", "stay" in form.dataset);
  dialog.replaceChildren(question);
  dialog.showModal();
}

async function send(form, button) {
  const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const fields = new FormData(form, button);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await fetch(url, { method: "POST", body });
  dialog.close();
  if (response.redirected && response.ok && "stay" in form.dataset) return redraw();
  if (response.redirected) {
    form.dispatchEvent(new Event("accepted"));
    return location.assign(response.url);
  }
  const page = await pageOf(response);
  const [problem, question] = ["problem", "question"].map((id) => page.getElementById(id));
  if (problem) say(problem.textContent);
  else if (question) ask(question, form);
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
  // A date in the address would win over the cookie, and steps are passed over for one date only.
  const url = new URL(location);
  ["date", "pass"].forEach((name) => url.searchParams.delete(name));
  history.replaceState(null, "", url);
  redraw().catch(() => {}); // each item's state depends on the date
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
