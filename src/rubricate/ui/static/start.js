// Making a study from a table.
"use strict";

let uploaded;

function choices() {
  const form = new FormData($("#start"));
  return { ...Object.fromEntries(form), text_columns: form.getAll("text_columns"), name: uploaded };
}

async function showColumns() {
  $("#columns").replaceChildren();
  $("#columns").innerHTML = (await send("/start/columns", choices()).catch(offerReading)).html;
}

function offerReading(error) {
  $("#reading").open = true;
  throw error;
}

on("change", "#table", (input) =>
  attempt(async () => {
    if (!input.files.length) return;
    $("#columns").replaceChildren(element("p", "Reading the table…", "hint"));
    uploaded = (await upload(input.files[0])).name;
    await showColumns();
  }),
);
on("change", "#reading input", () => uploaded && attempt(showColumns));
on("submit", "#start", (form, event) => {
  event.preventDefault();
  attempt(async () => location.assign((await send("/start/create", choices())).go), event.submitter);
});
