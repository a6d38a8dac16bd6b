// A text box that suggests enrolled names. A list of everyone would not scale to a large gallery.

import { onArrival } from "../address.js";
import { get, url } from "../api.js";
import { h, redraw } from "../dom.js";
import { field } from "../widgets.js";

const SUGGESTIONS = 20;
let suggested = { search: "", people: [] };

async function suggest({ target }) {
  const search = target.value;
  const found = await get(url("/people", { search, limit: SUGGESTIONS })).catch(() => null);
  if (search === target.value) suggested = { search, people: found?.people ?? [] };
  redraw();
}

onArrival(() => (suggested.people = []));

export function personInput(label, attributes) {
  const list = `names-${attributes.name}`;
  const behaviour = {
    list,
    autocomplete: "off",
    maxlength: 100,
    onfocus: suggest,
    oninput: suggest,
  };
  // The browser hides a suggestion unless it holds the typed text, so Søren needs a label for
  // "soren".
  const { search, people } = suggested;
  const option = ({ name }) => {
    const label = !name.toLowerCase().includes(search.toLowerCase()) && `${name} (${search})`;
    return h("option", { key: name, value: name, label });
  };
  return [
    field(label, { ...behaviour, ...attributes }),
    h("datalist", { id: list }, people.map(option)),
  ];
}
