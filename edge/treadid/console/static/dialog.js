// The one dialog that can be open. Leaving the page, as with Back, closes it.

import { act, submitButton, toast, valuesOf } from "./actions.js";
import { onArrival } from "./address.js";
import { h, redraw } from "./dom.js";

const CHANGED =
  "Someone else has changed this, so nothing was saved. What you typed is kept: check it and retry.";

let current = null;
let opened = 0;

function become(dialog) {
  current = dialog;
  redraw();
}

/**
 * Open a dialog with a `title`, and a `verb` on its button. It stays open, showing the error, until
 * `submit` succeeds or the user cancels. `content`, `submit` and `ready` get the values of its
 * fields. `status` describes why it is not ready, next to the buttons. `done` is a toast on
 * success.
 */
export function ask(options) {
  become({ ready: () => true, ...options, key: ++opened, values: {}, typed: new Map(), error: "" });
}

/**
 * Ask for changes to a row, with the options that `describe` gives for it. If someone else changes
 * the row first, `reload` fetches it again, and the dialog goes on with what was typed.
 */
export function askAbout(row, reload, describe) {
  ask({ ...describe(row), describeAnew: async () => describe(await reload()) });
}

/** Show a result that takes longer to read than a toast lasts, until the user closes it. */
export const tell = ({ title, content, wide }) => ask({ title, content, wide });

onArrival(() => become(null));

/** Reload the row after someone else has changed it, keeping what was typed. Return a message. */
async function catchUp(dialog, form) {
  Object.assign(dialog, await dialog.describeAnew());
  redraw();
  await new Promise(queueMicrotask);
  const clashes = [];
  for (const [field, value] of dialog.typed) {
    if (field.value === value) continue;
    const theirs = field.selectedOptions?.[0].text ?? field.value;
    clashes.push(`They set “${field.labels[0].firstChild.textContent}” to ${theirs || "nothing"}.`);
    field.value = value;
  }
  dialog.values = valuesOf(form);
  return [CHANGED, ...clashes].join(" ");
}

export function openDialog() {
  const dialog = current;
  if (!dialog) return null;
  const close = () => current === dialog && become(null);
  const fail = async ({ code, message }, form) => {
    if (code === "changed" && dialog.describeAnew && current === dialog)
      message = await catchUp(dialog, form).catch((error) => error.message);
    else if (code === "changed") close(); // its question is out of date
    if (current === dialog) dialog.error = message;
    else toast(message);
    redraw();
  };
  const off = !dialog.ready(dialog.values);
  const onsubmit = (event) => {
    event.preventDefault();
    const values = valuesOf(event.target);
    const work = async () => {
      await dialog.submit(values);
      close();
      if (dialog.done) toast(dialog.done);
    };
    if (dialog.submit && !off) act(work, (error) => fail(error, event.target));
  };
  const oninput = ({ target, currentTarget }) => {
    Object.assign(dialog, { values: valuesOf(currentTarget), error: "" });
    dialog.typed.set(target, target.value);
    redraw();
  };
  const style = dialog.danger ? "primary danger" : "primary";
  const buttons = [
    h("button", { type: "button", onclick: close }, dialog.submit ? "Cancel" : "Close"),
    dialog.submit && submitButton(dialog.verb, { style, off }),
  ];
  // A dialog that only informs has the focus on its title. On a field it would raise a phone's
  // keyboard.
  const titleFocus = !dialog.submit && { tabindex: -1, autofocus: true };
  const form = h(
    "form",
    { class: "stack", onsubmit, oninput },
    h("h2", { id: "dialog-title", class: "name", ...titleFocus }, dialog.title),
    dialog.content(dialog.values),
    h(
      "div",
      { class: "stack tight dialog-foot" },
      dialog.status && h("div", { class: "warning small", role: "status" }, dialog.status()),
      h("p", { class: "error name", role: "alert" }, dialog.error),
      h("div", { class: "row end" }, buttons),
    ),
  );
  const ondrawn = (element) => {
    if (!dialog.shown) element.showModal();
    dialog.shown = true;
  };
  const attributes = {
    key: dialog.key, // a new element for each dialog, which starts at its top and takes the focus
    class: dialog.wide ? "card wide" : "card",
    "aria-labelledby": "dialog-title",
    ondrawn,
    onclose: close,
  };
  return h("dialog", attributes, form);
}

/** Ask before something that cannot be undone. */
export function confirm(title, text, verb, submit, done) {
  ask({ title, content: () => h("p", {}, text), verb, submit, done, danger: true });
}
