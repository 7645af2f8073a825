import { setUpQuery, setUpUpload } from "./data.js";
import { setUpEditor } from "./editor.js";
import { setUpForms } from "./forms.js";
import { showGraph } from "./graph.js";
import { setUpJobForm } from "./job.js";
import { keepLive } from "./live.js";
import { spellTimes } from "./times.js";

setUpForms();
spellTimes(document);
setInterval(spellTimes, 10_000, document);
showGraph();
document.addEventListener("redrawn", showGraph);
if (document.querySelector("main[data-stamp]")) keepLive();
document.querySelectorAll("#editor").forEach(setUpEditor);
document.querySelectorAll("#job").forEach(setUpJobForm);
document.querySelectorAll(".query").forEach(setUpQuery);
document.querySelectorAll("input[type=file]").forEach(setUpUpload);
