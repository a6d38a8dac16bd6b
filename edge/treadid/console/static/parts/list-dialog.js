// The dialog that imports a members' list. Choosing a file starts a dry run, which it previews.

import { button } from "../actions.js";
import { ask, tell } from "../dialog.js";
import { h, redraw } from "../dom.js";
import { capital, plural } from "../format.js";
import { detail, name, notice, select } from "../widgets.js";
import { ListImport } from "./list-import.js";
import { ListReport, counts } from "./list-report.js";

const ENDINGS = ".csv,.tsv,.txt,.xlsx,.xls,.ods";
const USUAL_COLUMNS =
  "Its columns are name, ID, card, end date, status and consent. Only the name is needed.";

const fieldWords = (field) => (field === "id" ? "Member ID" : capital(field));

function fileChooser(list, choose) {
  const onchange = ({ target }) => {
    if (target.files[0]) choose(target.files[0]);
    // A browser reports no change when the same file is chosen again, as after correcting it.
    target.value = "";
  };
  const input = h("input", { type: "file", class: "unseen", accept: ENDINGS, onchange });
  return h(
    "div",
    { class: "row" },
    h("label", { class: "button" }, "Choose a CSV file or workbook", input),
    list ? name(list.filename) : detail(USUAL_COLUMNS),
  );
}

function columnChoice(list, { heading, field }) {
  const { fields, unknown_columns } = list.result;
  const [chosen, isUnknown] = [list.columns.get(heading), unknown_columns.includes(heading)];
  let unchosen = isUnknown ? "Choose…" : "Empty";
  if (chosen) unchosen = "Auto";
  else if (field) unchosen = `${fieldWords(field)} (auto)`;
  const options = {
    "": unchosen,
    ignore: "Ignore it",
    ...Object.fromEntries(fields.map((each) => [each, fieldWords(each)])),
  };
  const choice = select(h("span", { class: "name" }, heading), options, {
    value: chosen ?? "",
    "aria-invalid": isUnknown && "true",
    onchange: ({ target }) => list.readColumn(heading, target.value),
  });
  const clashes = chosen && isUnknown && !list.isChecking;
  return h("div", { key: heading }, choice, clashes && detail("Another column is read as this."));
}

function columnChoices(list) {
  const { columns, unknown_columns } = list.result;
  const reading = ({ heading, field }) => [
    h("bdi", {}, heading),
    ` (${field === "ignore" ? "ignored" : (field ?? "not read")})`,
  ];
  const summary = h(
    "summary",
    { class: "name small" },
    h("strong", {}, "Columns: "),
    columns.map((column, index) => [index > 0 && ", ", reading(column)]),
  );
  // The choices stay open after the last one is made, because the focus is still among them.
  const open = unknown_columns.length > 0 || list.columns.size > 0;
  const choices = columns.map((column) => columnChoice(list, column));
  return h("details", { open }, summary, h("div", { class: "column-choices" }, choices));
}

function whyNotReady(list) {
  if (list.isChecking) return h("p", {}, "Checking the list…");
  if (list.error) {
    // Offer to try again, since choosing the file anew would lose the operator's choices.
    const again = list.result && button("Check again", () => void list.check(), { style: "" });
    return notice("bad", list.error.message, again);
  }
  const unknown = list.result.unknown_columns.length;
  if (unknown) {
    const text =
      `${plural(unknown, "column is", "columns are")} not understood, and may say who has left. ` +
      "Say what each holds, or ignore it. Until then nothing can be imported.";
    return notice("unknown", text);
  }
  return !list.isReady && h("p", {}, "As it stands, importing would change nothing.");
}

/** Keep Enter in a tick box or in the search from pressing Import. */
function ignoreEnter(event) {
  if (event.key === "Enter" && event.target.matches("input, select")) event.preventDefault();
}

function preview(list, report) {
  const { result } = list;
  const hasRows = result.unknown_columns.length === 0;
  return h(
    "div",
    { key: `file ${list.number}`, class: "stack", onkeydown: ignoreEnter },
    columnChoices(list),
    hasRows && [
      h("p", {}, "Nothing has changed yet. Importing would do this:"),
      counts(result, "planned"),
      report.show(result, list),
    ],
  );
}

function showResult(filename, result) {
  const report = new ListReport();
  const content = () => [counts(result, "done"), report.show(result)];
  tell({ title: `Imported ${filename}`, content, wide: true });
}

export function importMembers() {
  let list = null;
  let report = null;
  let isImporting = false;
  const choose = (file) => ([list, report] = [new ListImport(file), new ListReport()]);
  const submit = async () => {
    isImporting = true;
    redraw();
    try {
      showResult(list.filename, await list.carryOut());
    } finally {
      isImporting = false;
    }
  };
  // A choice made while the import is under way would come too late, so none is offered.
  const content = () =>
    isImporting
      ? h("p", { role: "status" }, "Importing… It goes on even if you close this.")
      : [fileChooser(list, choose), list?.result && preview(list, report)];
  ask({
    title: "Import a members' list",
    content,
    status: () => list && whyNotReady(list),
    wide: true,
    verb: "Import",
    ready: () => list?.isReady,
    submit,
  });
}
