// What all pages share. Only HTML from the app's own templates is ever set as HTML.
"use strict";

const given = new URLSearchParams(location.search);
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

class Refusal extends Error {
  constructor(problems) {
    super(problems.join("\n"));
    this.problems = problems;
  }
}

function address(path, query = {}) {
  return `${path}?${new URLSearchParams({ token: given.get("token"), ...query })}`;
}

async function ask(path, query, options) {
  const response = await fetch(address(path, query), options).catch(() => {
    throw new Refusal(["The app does not answer, so this was not done. Is it still running?"]);
  });
  if (response.ok) return response.json();
  throw new Refusal(response.status === 422 ? (await response.json()).problems : [await response.text()]);
}

const send = (path, body = {}) => ask(path, {}, { method: "POST", body: JSON.stringify(body) });
const upload = (file) => ask("/start/upload", { name: file.name }, { method: "POST", body: file });

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function list(problems, box = $("#problems")) {
  box.replaceChildren(...problems.map((problem) => element("p", problem)));
  box.hidden = !problems.length;
}

// Does what the user asked for, and says why if that fails.
async function attempt(work, button) {
  if (button) button.disabled = true;
  try {
    await work();
    list([]);
  } catch (error) {
    list(error.problems ?? [String(error)]);
  } finally {
    if (button) button.disabled = false;
  }
}

// Also for elements that are added later.
function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

on("click", "[data-post]", (button) =>
  attempt(async () => location.assign((await send(button.dataset.post)).go), button),
);
