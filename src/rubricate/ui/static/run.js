// Following the workflow, and approving what it may buy.
"use strict";

const POLL_MS = 1000;
const STATES = {
  idle: "Workflow",
  running: "The workflow is running…",
  finished: "The workflow has finished",
  unfinished: "The workflow has work left",
  stopped: "The workflow was stopped",
  failed: "The workflow met a problem",
};
const loading = new Map();
let state, approval;

// A part that is asked for while it loads is loaded once more afterwards.
async function load(part) {
  if (loading.has(part)) return loading.set(part, true);
  loading.set(part, false);
  const box = $(`#${part}`);
  try {
    const { html } = await ask(`/run/${part}`);
    if (html !== box.shown) box.innerHTML = box.shown = html;
  } catch (error) {
    box.shown = null;
    box.replaceChildren(element("div", "", "problems"));
    list(error.problems, box.firstChild);
  }
  const again = loading.get(part);
  loading.delete(part);
  if (again) load(part);
}

function loadAll() {
  load("status");
  load("review");
}

async function follow() {
  const { state: now, output, report } = await ask("/run/workflow");
  const running = now === "running";
  $("#state").textContent = STATES[now];
  $("#begin").hidden = running;
  $("#stop").hidden = !running;
  Object.assign($("#report"), { hidden: !report || running, href: report ?? "" });
  if ($("#output").textContent !== output) {
    Object.assign($("#output"), { hidden: !output, textContent: output });
    $("#output").scrollTop = $("#output").scrollHeight;
  }
  if (now !== state) loadAll();
  else if (running && !loading.has("status")) load("status");
  state = now;
}

async function poll() {
  await follow().catch((error) => list(error.problems));
  setTimeout(poll, POLL_MS);
}

function act(path, body, button) {
  attempt(async () => {
    const { lines } = await send(path, body);
    if (lines) $("#said").textContent = lines.join("\n");
    await follow();
    loadAll();
  }, button);
}

on("click", "#begin", (button) => act("/run/start", {}, button));
on("click", "#stop", (button) => act("/run/stop", {}, button));
on("click", "[data-act]", (button) => {
  const { run } = button.closest("[data-run]").dataset;
  const warning = `Stop the workflow, cancel the batches of ${run} and withdraw its approval? Finished answers are kept.`;
  if (button.dataset.act !== "cancel" || confirm(warning)) act(`/run/${button.dataset.act}`, { run }, button);
});
on("click", "[data-lock]", (button) => act("/run/lock", { protocol: button.dataset.lock }, button));
on("input", "#review", () => ($("#terms").hidden = true));
on("submit", "#review", (form, event) => {
  event.preventDefault();
  const fields = new FormData(form);
  attempt(async () => {
    const asked = { runs: fields.getAll("runs"), max_usd: fields.get("max_usd") };
    const { terms, mark } = await send("/run/approve", asked);
    approval = { ...asked, mark };
    $("#terms p").textContent = [`For ${asked.runs.join(", ")}:`, ...terms].join("\n");
    $("#terms").hidden = false;
  }, event.submitter);
});
on("click", "#approve", (button) =>
  attempt(async () => {
    await send("/run/approve", approval);
    $("#said").textContent = "Approved. Start the workflow to buy it.";
    $("#review").shown = null;
    loadAll();
  }, button),
);

poll();
