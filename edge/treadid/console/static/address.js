// Where the operator is: a page, its filters, and how far down it. A reload and Back keep all
// three.
//
// The page and most filters are in the address. A search is kept in the tab's session storage
// instead. It may be a name, which the browser's history would keep after that person is forgotten.

import { query } from "./api.js";
import { redraw } from "./dom.js";

const PLACES = "places";
const LEFT_AT = "step that was left";

let here = null; // its `entry` identifies the current entry of the tab's history
const lastAt = new Map(); // for each page, the address that it had when it was last left
const arrivals = new EventTarget();

export const address = () => here;
export const link = (page, filters) => `#${page}${query({ ...filters, search: null })}`;

/**
 * Call `handle` after each move to another page or part of a list, with its saved scroll position.
 */
export const onArrival = (handle) =>
  arrivals.addEventListener("arrival", () => handle(places()[here.entry] ?? {}));

const places = () => JSON.parse(sessionStorage.getItem(PLACES) ?? "{}");

function note(entry, changes) {
  const all = places();
  all[entry] = { ...all[entry], ...changes };
  sessionStorage.setItem(PLACES, JSON.stringify(all));
}

/** Save the scroll position, by the top row in view: the list may gain rows before we are back. */
function notePlace() {
  const rows = [...document.querySelectorAll("#page tr[data-key]")];
  const row = rows.find((each) => each.getBoundingClientRect().top >= 0);
  note(here.entry, {
    scrollY,
    row: scrollY > 0 && row && { key: row.dataset.key, top: row.getBoundingClientRect().top },
    link: document.activeElement.closest("#page a")?.getAttribute("href"),
  });
  lastAt.set(here.page, here);
}

export function restorePlace({ scrollY = 0, row, link }) {
  const find = (name, value) => document.querySelector(`#page [${name}="${CSS.escape(value)}"]`);
  const marker = row && find("data-key", row.key);
  if (marker) scrollBy(0, marker.getBoundingClientRect().top - row.top);
  else scrollTo(0, scrollY);
  if (link) find("href", link)?.focus({ preventScroll: true });
}

const newEntry = () => `${Date.now()} ${Math.random()}`;

/** Return the history entry that a login interrupted, if the tab has come back to its address. */
function interrupted() {
  const { entry, hash } = JSON.parse(sessionStorage.getItem(LEFT_AT) ?? "{}");
  return hash === location.hash && entry;
}

/** Read the page and its filters from the address, and tell the listeners of `onArrival`. */
export function arrive() {
  if (here && here.entry === history.state?.entry) return;
  if (here) notePlace();
  document.activeElement.blur(); // half-typed text must not become a filter of the next page
  if (!history.state?.entry)
    history.replaceState({ entry: (!here && interrupted()) || newEntry() }, "");
  const { entry } = history.state;
  const [page, parameters] = location.hash.slice(1).split("?");
  const filters = Object.fromEntries(new URLSearchParams(parameters));
  here = { entry, page, filters: { ...filters, search: places()[entry]?.search } };
  arrivals.dispatchEvent(new Event("arrival"));
}

/** Go to a page. This adds an entry to the history, or with `replace` replaces the current one. */
export function go(page, filters = {}, { place, replace } = {}) {
  const entry = newEntry();
  note(entry, { ...place, search: filters.search });
  history[replace ? "replaceState" : "pushState"]({ entry }, "", link(page, filters));
  arrive();
}

/** Go to a page as the operator last left it. */
export function returnTo(page, replace = false) {
  const { entry, filters } = lastAt.get(page) ?? {};
  const place = places()[entry];
  go(page, { ...filters, search: place?.search }, { place, replace });
}

export function setFilters(changes) {
  if (here.entry !== history.state?.entry) return; // the browser is already moving to another entry
  here = { ...here, filters: { ...here.filters, ...changes } };
  note(here.entry, { search: here.filters.search });
  history.replaceState(history.state, "", link(here.page, here.filters));
  redraw();
}

/**
 * Erase from this tab's history every search that finds nobody, such as a forgotten person's name.
 */
export async function dropSearches(findsNobody) {
  const searches = new Set(Object.values(places()).map(({ search }) => search));
  for (const search of searches) {
    if (!search || !(await findsNobody(search))) continue;
    for (const [entry, place] of Object.entries(places()))
      if (place.search === search) note(entry, { search: undefined });
    if (here.filters.search === search) setFilters({ search: undefined });
  }
}

history.scrollRestoration = "manual"; // the browser would do it before the rows have come
for (const type of ["popstate", "hashchange"]) addEventListener(type, () => here && arrive());
addEventListener("pagehide", () => {
  if (!here) return;
  notePlace();
  sessionStorage.setItem(LEFT_AT, JSON.stringify({ entry: here.entry, hash: location.hash }));
});
