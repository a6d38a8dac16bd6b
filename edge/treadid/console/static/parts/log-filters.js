// What the filters of Events and Audit share.

import { button } from "../actions.js";
import { address, setFilters } from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { daysAfter } from "../format.js";
import { Resource } from "../resource.js";
import { field, name, notice } from "../widgets.js";

const isDate = (text) => /^[1-8]\d{3}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text));
const midnight = (date) => new Date(`${date}T00:00`).toISOString();

export function mistakeInDates({ from, to, first_week, last_week }) {
  if ([first_week, last_week].some((date) => date && !isDate(date)))
    return "The week in the address is no date.";
  if ([from, to].some((date) => date && !isDate(date))) return "From and To must be whole dates.";
  return from > to && to && "From is later than To. Change one of them.";
}

/** Return the API's `since` and `until`. Days are in the browser's zone, like the rows' times. */
export function timeSpan({ from, to }) {
  return { since: from && midnight(from), until: to && midnight(daysAfter(to, 1)) };
}

/** Return the attributes that tie a field to a filter. */
export const bound = (name) => ({ name, value: address().filters[name] ?? "" });

export function filterBar(...fields) {
  const onchange = ({ target }) => setFilters({ [target.name]: target.value, before: null });
  return h(
    "div",
    { class: "filters", role: "search", onchange },
    fields,
    field("From", { ...bound("from"), type: "date" }),
    field("To", { ...bound("to"), type: "date" }),
  );
}

/** Return a function that describes whom the address's `person_id` stands for. */
export function filteredPerson(signal) {
  const wanted = () => {
    const { person_id: id } = address().filters;
    return id && url(`/people/${encodeURIComponent(id)}`);
  };
  const member = new Resource(wanted, { signal });
  const nameless = () => (member.error?.code ? "someone who is no longer here" : "one person");
  return () => (member.read() ? name(member.data.person.name) : nameless());
}

/**
 * A notice of the filters that a link has set and no field shows. `words` gives their sentences.
 */
export function linkedFilters(words) {
  const { filters } = address();
  const used = Object.keys(words).filter((key) => filters[key]);
  const cleared = Object.fromEntries([...used, "before"].map((key) => [key, null]));
  const clear = button("Clear", () => setFilters(cleared), { style: "", about: "These filters" });
  const sentences = used.map((key) => [words[key](filters[key]), " "]);
  return used.length > 0 && notice("rejected", sentences, clear);
}
