// Buttons that page through a list. Each page is an entry in the browser's history.

import { button } from "../actions.js";
import { address, go } from "../address.js";
import { row } from "../widgets.js";

function turn(changes) {
  const { page, filters } = address();
  go(page, { ...filters, ...changes });
}

/** Each entry is a button's text and the filters that it sets, or nothing if it does not apply. */
export function pager(...entries) {
  const turner = (entry) => entry && button(entry[0], () => turn(entry[1]), { style: "" });
  return entries.some(Boolean) && row(entries.map(turner));
}

export function logPager({ before }) {
  return pager(
    address().filters.before && ["Newest", { before: null }],
    before && ["Older", { before }],
  );
}
