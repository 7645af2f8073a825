// Show a schedule's next times while it is being typed.

export function setUpJobForm(form) {
  const { cron, zone, revision } = form.elements;
  let latestRequest = 0;

  async function preview() {
    const request = ++latestRequest;
    const response = await fetch(`${form.dataset.preview}?${new URLSearchParams(new FormData(form))}`);
    const part = await response.text();
    if (response.ok && request === latestRequest) document.getElementById("coming").innerHTML = part;
  }

  form.addEventListener("input", preview);
  for (const button of form.querySelectorAll("[data-cron]")) {
    button.addEventListener("click", () => {
      cron.value = button.dataset.cron;
      preview();
    });
  }
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const isKnown = [...zone.list.options].some((option) => option.value === own);
  if (isKnown && !revision && zone.value === zone.defaultValue) {
    zone.value = own;
    preview();
  }
}
