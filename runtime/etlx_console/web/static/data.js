// The query form and the upload forms.

export function setUpQuery(form) {
  form.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
  });
}

// The server hangs up on a file that is far too big, and the browser then shows no reason.
export function setUpUpload(input) {
  const most = Number(input.dataset.mostBytes);
  input.addEventListener("change", () => {
    const isTooBig = input.files[0]?.size > most;
    input.setCustomValidity(isTooBig ? `An upload has at most ${most / 2 ** 20} MiB.` : "");
    if (isTooBig) input.reportValidity();
  });
}
