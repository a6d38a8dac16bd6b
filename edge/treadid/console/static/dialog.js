// The one dialog that can be open. Leaving the page, as with Back, closes it.

import { act, submitButton, toast, valuesOf } from "./actions.js";
import { h, redraw } from "./dom.js";

let current = null;

function become(dialog) {
  current = dialog;
  redraw();
}

/**
 * Open a dialog. It stays open, showing the error, until `submit` succeeds or the user cancels.
 * `content`, `submit` and `ready` get the values of its fields. `status` describes why it is not
 * ready, next to the buttons.
 */
export function ask({ title, content, status, verb, submit, danger, wide, ready = () => true }) {
  become({ title, content, status, verb, submit, danger, wide, ready, values: {}, error: "" });
}

/** Show an outcome that takes longer to read than a toast lasts, until the user closes it. */
export const tell = ({ title, content, wide }) => ask({ title, content, wide });

addEventListener("hashchange", () => become(null));

export function openDialog() {
  const dialog = current;
  if (!dialog) return null;
  const close = () => current === dialog && become(null);
  const fail = (error) => {
    // What the dialog shows is of a row that is no more, and a dialog that has gone shows nothing.
    if (error.code === "changed") close();
    if (current === dialog) dialog.error = error.message;
    else toast(error.message);
    redraw();
  };
  const off = !dialog.ready(dialog.values);
  const onsubmit = (event) => {
    event.preventDefault();
    const values = valuesOf(event.target);
    if (dialog.submit && !off) act(() => dialog.submit(values).then(close), fail);
  };
  const oninput = ({ currentTarget }) => {
    Object.assign(dialog, { values: valuesOf(currentTarget), error: "" });
    redraw();
  };
  const style = dialog.danger ? "primary danger" : "primary";
  const buttons = [
    h("button", { type: "button", onclick: close }, dialog.submit ? "Cancel" : "Close"),
    dialog.submit && submitButton(dialog.verb, { style, off }),
  ];
  // An outcome is read from its top, and a field with the focus would raise a phone's keyboard.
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
    key: dialog.title, // so one that follows another starts at its top, with the focus inside it
    class: dialog.wide ? "card wide" : "card",
    "aria-labelledby": "dialog-title",
    ondrawn,
    onclose: close,
  };
  return h("dialog", attributes, form);
}

/** Ask before something that cannot be undone. */
export function confirm(title, text, verb, submit) {
  ask({ title, content: () => h("p", {}, text), verb, submit, danger: true });
}
