// Small pieces that several pages share.

import { h } from "./dom.js";

/** The attributes of a field for the name of a person or an operator. */
export const NAME = { name: "name", required: true, maxlength: 100, autocomplete: "off" };

export function icon(name) {
  const use = h("use", { href: `/static/icons.svg#${name}` });
  return h("svg", { class: "icon", "aria-hidden": "true" }, use);
}

export const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);
export const disc = (tone, shape = tone) => h("span", { class: `disc ${tone}` }, icon(shape));
export const name = (text) => h("strong", { class: "name" }, text);
export const shortened = (words, name) =>
  h("span", { class: "shortened" }, words, h("bdi", {}, name));
export const detail = (...text) => h("p", { class: "muted small name" }, text);
export const hint = (text) => h("p", { class: "muted small hint" }, text); // goes under a field
export const fact = (term, value) => h("div", {}, h("dt", {}, term), h("dd", {}, value));
export const row = (...parts) => h("div", { class: "row" }, parts);
export const actions = (...buttons) => h("div", { class: "row actions" }, buttons);
export const field = (label, attributes) => h("label", {}, label, h("input", attributes));

export function tick(label, attributes) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), label);
}

/** A drop-down list. `options` maps each value to its words, or a group's title to its options. */
export function select(label, options, attributes) {
  const option = ([value, text]) =>
    typeof text === "string"
      ? h("option", { key: value, value }, text)
      : h("optgroup", { label: value }, Object.entries(text).map(option));
  const list = options instanceof Map ? [...options] : Object.entries(options);
  return h("label", {}, label, h("select", attributes, list.map(option)));
}

export function heading(title, subtitle, ...extras) {
  const head = h("h1", { tabindex: -1, class: "name" }, title);
  const text = h("div", {}, head, h("p", { class: "muted" }, subtitle));
  return h("div", { class: "page-head row apart" }, text, row(extras));
}

export function card(title, aside, ...content) {
  const head = h("div", { class: "row apart" }, h("h2", { class: "name" }, title), aside);
  return h("section", { class: "card stack" }, head, content);
}

/** A list of terms and their values. A term whose value is `false` or null is left out. */
export function facts(values) {
  const shown = Object.entries(values).filter(([, value]) => value !== false && value != null);
  return h(
    "dl",
    { class: "facts" },
    shown.map(([term, value]) => fact(term, value)),
  );
}

export function notice(tone, text, action) {
  return h("div", { class: `notice ${tone}` }, icon("alert"), h("p", {}, text), action);
}

export function empty(title, text) {
  return h("div", { class: "empty" }, h("strong", {}, title), h("p", { class: "name" }, text));
}

export const waiting = () => h("div", { class: "card waiting", role: "status" }, empty("Loading…"));

/**
 * A card with a table, or with `none` if there are no rows. Columns are `{ title, cell(row), kind
 * }`. On a phone, a column of the kind "main" or "buttons" takes a line of its own and has no
 * label. A column of the kind "words" is kept wide enough for a phrase.
 */
export function table(columns, rows, none, keyOf = (row) => row.id) {
  const used = columns.filter(Boolean);
  const head = ({ title, kind }) =>
    h("th", { scope: "col" }, h("span", { class: kind === "buttons" && "unseen" }, title));
  const cell = (row) => (column) =>
    h("td", { "data-label": column.title, class: column.kind }, column.cell(row));
  const line = (row) => h("tr", { key: keyOf(row), "data-key": keyOf(row) }, used.map(cell(row)));
  const parts = [h("thead", {}, h("tr", {}, used.map(head))), h("tbody", {}, rows.map(line))];
  return h("div", { class: "card flush" }, rows.length ? h("table", {}, parts) : none);
}
