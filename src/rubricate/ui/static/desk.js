// One text at a time, for coding and for adjudicating. It moves on only once an answer is saved.
"use strict";

const { section } = $("#desk").dataset;
const query = JSON.parse($("#desk").dataset.query);
const questions = $$(".question");
const texts = new Map();
let rows = [];
let at = 0;
let active = 0;
let early = null;
let saving = Promise.resolve();

const answerTo = (row, question) => row.answers?.[question.dataset.name] ?? null;
const asked = (row) => questions.filter((question) => !row.votes || question.dataset.name in row.votes);
const isDone = (row) =>
  asked(row).some((question) => answerTo(row, question) !== null) &&
  asked(row).every((question) => "optional" in question.dataset || answerTo(row, question) !== null);

function textOf({ id }) {
  if (!texts.has(id)) {
    const text = ask("/code/text", { id });
    text.catch(() => texts.delete(id));
    texts.set(id, text);
  }
  return texts.get(id);
}

async function show(place) {
  const row = rows[place];
  const text = row && (await textOf(row));
  [at, active] = [place, 0];
  if (rows[at + 1]) textOf(rows[at + 1]);
  $("#work").hidden = !row;
  $("#end").hidden = Boolean(row);
  $("#place").textContent = row ? `Text ${at + 1} of ${rows.length}` : "";
  if (row) showRow(row, text);
  mark();
}

function showRow(row, { cells, file }) {
  const parts = cells.flatMap(([name, cell]) => [
    ...(cells.length > 1 ? [element("h3", name)] : []),
    Object.assign(element("p", cell), { dir: "auto" }),
  ]);
  if (file?.type.startsWith("image/")) parts.push(Object.assign(new Image(), { src: file.url }));
  else if (file) parts.push(Object.assign(element("a", "Open the PDF"), { href: file.url, target: "_blank" }));
  $("#text").replaceChildren(...parts);
  $("#text").scrollTop = 0;
  scrollTo(0, 0);
  $("#note").value = row.note ?? "";
  const notes = Object.entries(row.notes ?? {});
  $("#notes").replaceChildren(...notes.map(([coder, note]) => element("p", `Note from ${coder}: ${note}`, "hint")));
  for (const question of questions) {
    question.hidden = !asked(row).includes(question);
    const votes = Object.entries(row.votes?.[question.dataset.name] ?? {});
    const said = votes.map(([coder, vote]) => element("span", `${coder}: ${[vote].flat().join(", ") || "none"}`, "badge"));
    $(".votes", question).replaceChildren(...said);
    if ($("input", question)) $("input", question).value = answerTo(row, question) ?? "";
  }
}

function mark() {
  const row = rows[at];
  const done = rows.filter(isDone).length;
  Object.assign($("progress"), { max: rows.length || 1, value: done });
  $("#tally").textContent = rows.length ? `${done} of ${rows.length} saved` : "";
  if (!row) {
    const left = rows.length - done;
    const nothing = section === "code" ? "There is nothing to code here" : "There is no disagreement to settle";
    $("#end h1").textContent = !rows.length ? nothing : left ? `That was the last. Left open: ${left}` : "All done";
    $("#open").hidden = !left;
    $("#last").hidden = !rows.length;
    return;
  }
  $("#back").disabled = at === 0;
  $("#skip span").textContent = isDone(row) ? "Next" : "Skip";
  for (const question of questions) {
    question.classList.toggle("active", question === asked(row)[active]);
    const chosen = [answerTo(row, question)].flat();
    for (const button of $$("button", question)) button.ariaPressed = chosen.includes(button.value);
  }
  if (active) asked(row)[active].scrollIntoView({ block: "nearest" });
  const input = $("input", asked(row)[active]);
  if (input) input.focus();
  else document.activeElement.blur();
}

function save(answers) {
  const [row, note] = [rows[at], $("#note").value];
  const work = async () => {
    await send(`/${section}/answer`, { ...query, id: row.id, answers, note });
    Object.assign(row, { answers: { ...row.answers, ...answers }, note });
  };
  return (saving = saving.then(work, work));
}

// Keys that come meanwhile wait their turn, but were not meant for the text that follows.
async function act(work) {
  if (early) return;
  const place = at;
  early = [];
  await attempt(async () => {
    await work();
    while (early.length && at === place) await replay(early.shift());
  });
  early = null;
}

function replay(key) {
  const target = document.activeElement;
  if (target.matches("input") && key.length === 1) target.value += key;
  else return meaningOf({ key, target })?.();
}

// What is typed and not yet entered is saved too.
function typedAnswers() {
  const typed = asked(rows[at]).filter((question) => $("input", question));
  const changed = typed.filter((question) => $("input", question).value !== (answerTo(rows[at], question) ?? ""));
  return Object.fromEntries(changed.map((question) => [question.dataset.name, $("input", question).value.trim() || null]));
}

async function answer(question, value, goOn) {
  await save({ ...typedAnswers(), [question.dataset.name]: value });
  active = asked(rows[at]).indexOf(question) + goOn;
  if (active === asked(rows[at]).length) {
    const open = asked(rows[at]).findIndex((one) => answerTo(rows[at], one) === null && !("optional" in one.dataset));
    if (open < 0) return show(at + 1);
    active = open;
  }
  mark();
}

function choose(question, label) {
  if (question.dataset.level !== "multi") return answer(question, label, true);
  const chosen = answerTo(rows[at], question) ?? [];
  return answer(question, chosen.includes(label) ? chosen.filter((one) => one !== label) : [...chosen, label], false);
}

function enter(question) {
  const input = $("input", question);
  const kept = answerTo(rows[at], question) ?? (question.dataset.level === "multi" ? [] : null);
  return answer(question, input ? input.value.trim() || null : kept, true);
}

async function move(step) {
  const row = rows[at];
  if (!row && step > 0) return;
  const typed = row && typedAnswers();
  const isSkip = row && step > 0 && !row.answers;
  if (row && (isSkip || Object.keys(typed).length || $("#note").value !== (row.note ?? ""))) await save(typed);
  await show(Math.max(0, at + step));
}

function turn(step) {
  active = Math.min(Math.max(active + step, 0), asked(rows[at]).length - 1);
  mark();
}

function meaningOf({ key, target }) {
  if (target.id === "note") return ["Enter", "Escape"].includes(key) ? () => save({}).then(mark) : null;
  const isTyping = target.matches("input") && target.value !== "";
  if (key === "ArrowLeft" && !isTyping) return () => move(-1);
  if (!rows[at]) return null;
  if (key === "ArrowRight" && !isTyping) return () => move(1);
  if (key === "ArrowUp" || key === "ArrowDown") return () => turn(key === "ArrowUp" ? -1 : 1);
  const question = target.closest(".question") ?? asked(rows[at])[active];
  if (key === "Enter") return target.matches("a, button") ? null : () => enter(question);
  if (target.matches("input")) return null;
  if (key === "Delete" || key === "Backspace") return () => answer(question, null, false);
  if (key.toLowerCase() === "n") return () => $("#note").focus();
  const button = $$("button", question).find((one) => one.dataset.key === key.toLowerCase());
  return button && (() => choose(question, button.value));
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const work = meaningOf(event);
  const isEarly = early && rows.length && (work || event.key.length === 1);
  if (!work && !isEarly) return;
  event.preventDefault();
  // A key that is held down would label text after text.
  if (event.repeat) return;
  if (isEarly) early.push(event.key);
  else act(work);
});
on("click", ".question button", (button, event) => {
  const question = button.closest(".question");
  if (event.detail < 2 || question.dataset.level === "multi") act(() => choose(question, button.value));
});
on("change", "#note", () => attempt(() => save({})));
on("click", "#back, #last", () => act(() => move(-1)));
on("click", "#skip", () => act(() => move(1)));
on("click", "#open", () => act(() => show(rows.findIndex((row) => !isDone(row)))));

act(async () => {
  ({ rows } = await ask(`/${section}/queue`, query));
  const unseen = rows.findIndex((row) => !row.answers);
  await show(unseen < 0 ? rows.length : unseen);
});
