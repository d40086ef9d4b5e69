// The page holds the files' texts and the fields typed in since. The app applies them and checks.
"use strict";

const PAUSE_MS = 200;
const form = { files: {}, tab: given.get("tab") ?? "table", file: given.get("file") ?? "", protocol: "", row: 0 };
const typed = new Map();
let edited = false;
let timer, checking, checkAgain;
let drawing = Promise.resolve();

const fileOf = (field) => field.closest("[data-file]").dataset.file;
const body = (edits = []) => ({ ...form, edits: [...typed.values(), ...edits] });

function valueOf(field) {
  const text = field.value;
  switch (field.dataset.kind) {
    case "key":
    case "kept":
      return text;
    case "ticks":
      return orNull($$(":checked", field).map((box) => box.value));
    case "lines":
      return orNull(text.split("\n").filter((line) => line.trim()));
    case "number":
      return text.trim() && Number.isFinite(+text) ? +text : orNull(text.trim());
    default:
      return orNull(text);
  }
}

const orNull = (value) => (value.length ? value : null);

function showEdited() {
  const unsaved = edited || typed.size > 0;
  $("#save").disabled = !unsaved;
  $("#saved").textContent = unsaved ? "Not saved" : $("#saved").textContent.replace("Not saved", "");
}

function fit(area) {
  area.style.height = "auto";
  area.style.height = `${area.scrollHeight + area.offsetHeight - area.clientHeight}px`;
}

// One at a time, and with the fields frozen, so that nothing typed meanwhile is lost.
function draw(changes = {}, edits = []) {
  $("#fields").inert = true;
  const work = async () => {
    const { html, edited: now, ...kept } = await send("/setup/fields", { ...body(edits), ...changes });
    Object.assign(form, kept);
    typed.clear();
    edited = now;
    $("#fields").innerHTML = html;
    $$("#fields textarea").forEach(fit);
    for (const tab of $$("[data-tab]")) tab.ariaSelected = tab.dataset.tab === form.tab;
    if (changes.act === "save") $("#saved").textContent = "Saved";
    showEdited();
    check();
  };
  drawing = drawing.then(() => attempt(work)).then(() => ($("#fields").inert = false));
  return drawing;
}

async function check() {
  if (checking) return (checkAgain = true);
  checking = true;
  try {
    const { html, found } = await send("/setup/check", body());
    const wasOpen = $("#preview details")?.open;
    if (html) $("#preview").innerHTML = html;
    else if (!$("#row")) $("#preview").replaceChildren();
    if (wasOpen && $("#preview details")) $("#preview details").open = true;
    $("#preview").classList.toggle("stale", !html);
    place(found);
  } catch (error) {
    list(error.problems ?? [String(error)]);
  }
  checking = false;
  if (checkAgain) {
    checkAgain = false;
    check();
  }
}

// Each problem goes to the innermost field or group that holds its key.
function place(found) {
  $$("#fields .problem").forEach((old) => old.remove());
  const keyOf = (field) =>
    `${fileOf(field)}|${JSON.parse(field.dataset.at ?? field.dataset.place).map((step) => `${step}.`).join("")}`;
  const fields = $$("#fields [data-at], #fields [data-place]").sort((a, b) => keyOf(b).length - keyOf(a).length);
  for (const problem of found) {
    const field = fields.find((one) => problem.key.startsWith(keyOf(one)));
    if (!field) continue;
    const isWhole = field.dataset.at === "[]";
    const note = element("span", isWhole ? problem.text : problem.short, "problem");
    if (field.dataset.place) field.prepend(note);
    else if (isWhole) field.before(note);
    else (field.closest("label") ?? field).append(note);
  }
  list(found.map((problem) => problem.text), $("#found"));
}

on("input", "#fields [data-at]", (field) => {
  const kind = field.dataset.kind === "key" ? "key" : "value";
  typed.set(field, { file: fileOf(field), at: JSON.parse(field.dataset.at), value: valueOf(field), kind });
  if (field.matches("textarea")) fit(field);
  showEdited();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
on("change", "#fields [data-kind=choice]", () => draw());
on("change", "#fields [data-kind=type]", (field) => {
  const unused = ["integer", "number"].includes(field.value) ? [] : ["minimum", "maximum", "min", "max"];
  if (!["nominal", "ordinal", "multi"].includes(field.value)) unused.push("categories");
  const variable = JSON.parse(field.dataset.at).slice(0, -1);
  draw({}, unused.map((key) => ({ file: fileOf(field), at: [...variable, key] })));
});
on("click", "[data-edit]", (button) => draw({}, [{ file: fileOf(button), ...JSON.parse(button.dataset.edit) }]));
on("click", "[data-tab]", (tab) => draw({ tab: tab.dataset.tab }));
on("change", "#file", (select) => draw({ file: select.value }));
on("click", "#own-prompts", () => draw({ act: "own prompts" }));
on("click", "#save", () => draw({ act: "save" }));
on("change", "#upload", (input) =>
  attempt(async () => {
    const { path } = await upload(input.files[0]);
    draw({}, [{ file: fileOf(input), at: ["input", "path"], value: path }]);
  }),
);

const look = (changes) => Object.assign(form, changes) && check();
on("change", "#protocol", (select) => look({ protocol: select.value }));
on("change", "#row", (input) => look({ row: input.value.trim() }));
on("click", "[data-row]", (button) => look({ row: +button.dataset.row }));

addEventListener("keydown", (event) => {
  if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    $("#save").click();
  }
});
addEventListener("beforeunload", (event) => $("#save").disabled || event.preventDefault());

draw().then(() => {
  const variable = $$("[data-variable]").find((one) => one.dataset.variable === given.get("variable"));
  const category = variable && $$("[data-label]", variable).find((one) => one.dataset.label === given.get("label"));
  category?.scrollIntoView({ block: "center" });
  if (category) $("textarea", category).focus();
});
