// Buttons, and the actions that they start. One action runs at a time, and a toast reports on it.
// Presses that the operator probably did not mean are ignored.

import { h, redraw } from "./dom.js";
import { refresh } from "./resource.js";

// A second press within this time is ignored. It is probably a slip, and it would land on whatever
// has replaced the first button.
const SETTLE_MS = 500;
const MOVED_ON_PX = 40;
const TOAST_MS = 8000;
// A press this soon after a button has changed by itself is ignored, as it was meant for the old
// one.
const NOTICE_MS = 1000;

let busy = false;
let toasted = "";
let toastTimer;
let settle = () => {};
let pressedAt = { x: 0, y: 0 };

// Typing, tabbing or moving the mouse away shows that the next press is meant, and ends the wait.
addEventListener("input", () => settle());
addEventListener("keydown", ({ key }) => key === "Tab" && settle());
addEventListener("mousedown", ({ x, y }) => (pressedAt = { x, y }));
addEventListener("mousemove", ({ x, y }) => {
  if (Math.hypot(x - pressedAt.x, y - pressedAt.y) > MOVED_ON_PX) settle();
});

for (const type of ["mousedown", "click"]) {
  addEventListener(
    type,
    ignoreRepeat((event) => event.detail > 1),
    { capture: true },
  );
}
addEventListener(
  "keydown",
  ignoreRepeat((event) => event.repeat && event.key === "Enter"),
);

/** Return a listener that keeps a double click or a held key from pressing a button twice. */
function ignoreRepeat(isRepeat) {
  return (event) => {
    if (!isRepeat(event) || !event.target.closest("button, a")) return;
    event.preventDefault();
    event.stopPropagation();
  };
}

export function toast(text) {
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(() => toast(""), TOAST_MS);
  if (text !== toasted) redraw();
  toasted = text;
}

export function toastArea() {
  return h("div", { id: "toasts", role: "status" }, toasted && h("p", {}, toasted));
}

/** Do `work` unless an action is under way, then bring the page up to date. */
export async function act(work, fail = (error) => toast(error.message)) {
  if (busy) return;
  busy = true;
  toast(""); // so that the last action's message is not taken for this one's
  redraw();
  const pause = () => new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
  const settled = Promise.race([pause(), new Promise((resolve) => (settle = resolve))]);
  try {
    await work();
  } catch (error) {
    await fail(error);
  }
  await Promise.race([refresh(), pause()]);
  await settled;
  busy = false;
  redraw();
}

const meanings = new WeakMap(); // for each button, what it does and when that last changed
const hasJustChanged = (element) => performance.now() - meanings.get(element).changedAt < NOTICE_MS;

function noteMeaning(element, meaning) {
  const before = meanings.get(element);
  meanings.set(element, { changedAt: -Infinity, ...before, meaning });
  if (before && before.meaning !== meaning) noteSurprise(element);
}

/** Block a button for a moment, because it has changed without the operator doing anything. */
function noteSurprise(element) {
  if (busy || !meanings.has(element)) return;
  meanings.get(element).changedAt = performance.now();
  redraw();
  setTimeout(redraw, NOTICE_MS + 50);
}

// It is a surprise too when the page moves by itself, and brings a button under a resting pointer.
let pointer = {};
let movedPageAt = -Infinity; // when the operator last did something that moves the page
addEventListener("pointermove", ({ x, y }) => (pointer = { x, y }));
for (const type of ["scroll", "click", "keydown", "popstate"])
  addEventListener(type, () => (movedPageAt = performance.now()), { capture: true });
addEventListener("pointerover", ({ target, relatedTarget, pointerType, x, y }) => {
  const isResting = pointerType === "mouse" && x === pointer.x && y === pointer.y;
  const entered = target.closest("button");
  const isNew = entered && !entered.contains(relatedTarget);
  if (isResting && isNew && performance.now() - movedPageAt > SETTLE_MS) noteSurprise(entered);
});

/** Return the value of `aria-disabled`. The `disabled` attribute would take away the focus. */
const unavailable = (off) => (busy || off ? "true" : null);

/** A button that runs `work` as an action. `about` tells a screen reader which row it is in. */
export function button(text, work, { style = "quiet", off = false, about, title } = {}) {
  const ondrawn = (element) => {
    noteMeaning(element, `${element.textContent} ${about}`);
    element.ariaDisabled = unavailable(off || hasJustChanged(element));
  };
  const onclick = ({ currentTarget }) => {
    if (hasJustChanged(currentTarget))
      toast("That changed as you pressed it, so nothing was done.");
    else if (!off) act(work);
  };
  const words = { "aria-description": about, title };
  return h(
    "button",
    { type: "button", class: style, "data-off": off, onclick, ondrawn, ...words },
    text,
  );
}

export function submitButton(text, { style = "primary", off = false } = {}) {
  return h("button", { class: style, "data-off": off, "aria-disabled": unavailable(off) }, text);
}

/** Return a form's values by name. A checkbox that is not ticked has none. */
export const valuesOf = (form) => Object.fromEntries(new FormData(form));
