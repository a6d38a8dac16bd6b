import { button, toast } from "../actions.js";
import { address, setFilters } from "../address.js";
import { download, url } from "../api.js";
import { on } from "../device.js";
import { h, redraw } from "../dom.js";
import { daysAfter, moment, score } from "../format.js";
import { summary, verdict } from "../parts/decisions.js";
import { logPager } from "../parts/pager.js";
import { personInput } from "../parts/person-input.js";
import { reviewCell } from "../parts/review.js";
import { Resource } from "../resource.js";
import { empty, field, heading, icon, notice, select, table } from "../widgets.js";

const DECISIONS = { "": "Any", match: "Named", unknown: "Unknown", rejected: "No answer" };
const SELECTIONS = {
  "": "Everything",
  unreviewed: "Unreviewed",
  cards_refused: "Refused cards",
  misnamed: "Misnamed",
  strangers_named: "Strangers named",
  members_missed: "Members missed",
  no_answer: "Walks with no answer",
  cards: "Cards without a walk",
  alarms: "Alarms",
};
const COLUMNS = [
  { title: "Event", kind: "main", cell: summary },
  { title: "Time", cell: (event) => moment(event.time) },
  { title: "Score", cell: (event) => score(event.score) },
  { title: "Door", kind: "words", cell: verdict },
  { title: "Review", kind: "buttons", cell: reviewCell },
];

const isDate = (text) => /^[1-8]\d{3}-\d\d-\d\d$/.test(text) && !isNaN(Date.parse(text));
const midnight = (date) => new Date(`${date}T00:00`).toISOString();

function mistake({ from, to }) {
  if ([from, to].some((date) => date && !isDate(date))) return "From and To must be whole dates.";
  return from > to && to && "From is later than To. Change one of them.";
}

function parameters({ decision, only, person, from, to }) {
  const [since, until] = [from && midnight(from), to && midnight(daysAfter(to, 1))];
  return { decision, only, person: person?.trim(), since, until };
}

function filterBar(filters) {
  const bound = (name) => ({ name, value: filters[name] ?? "" });
  const onchange = ({ target }) => setFilters({ [target.name]: target.value, before: null });
  return h(
    "div",
    { class: "filters", role: "search", onchange },
    select("Show", SELECTIONS, bound("only")),
    select("Decision", DECISIONS, bound("decision")),
    personInput("Person", { ...bound("person"), placeholder: "Anyone" }),
    field("From", { ...bound("from"), type: "date" }),
    field("To", { ...bound("to"), type: "date" }),
  );
}

async function exportCsv() {
  const { timeZone: zone } = Intl.DateTimeFormat().resolvedOptions();
  const progress = (bytes) => toast(`Fetching the file: ${10 * Math.floor(bytes / 1e7)} MB…`);
  toast("Preparing the file…");
  await download("/events.csv", { ...parameters(address().filters), zone }, progress);
  toast(`Saved, with times as in ${zone}.`);
}

export default function events(signal) {
  // Which rows are shown changes only on request, or they would move from under the pointer, and
  // a walk would leave "Unreviewed" before its review could be undone. What they say is kept current.
  const wanted = () => {
    const { filters } = address();
    return !mistake(filters) && url("/events", { ...parameters(filters), before: filters.before });
  };
  const page = new Resource(wanted, { signal, everyMs: null });
  const ids = () => page.data?.events.map(({ id }) => id).join();
  const current = new Resource(() => ids() && url("/events", { ids: ids() }), { signal });

  let arrived = false;
  const showNew = () => {
    arrived = false;
    setFilters({ before: null });
    return page.load();
  };
  // An attempt keeps its row when a card joins it later, so its event may come a second time.
  const arrive = (event) => {
    if (page.data?.events.some(({ id }) => id === event?.id)) return current.load();
    arrived = Boolean(ids());
    if (!arrived) page.load();
    redraw();
  };
  for (const type of ["event", "missed"]) on(type, arrive, signal);
  on("event_changed", () => current.load(), signal);

  function list(found) {
    const rows = (current.read() && current.isCurrent ? current.data : found).events;
    const stale = current.error && `${current.error.message} What is shown may be out of date.`;
    return [
      stale && notice("unknown", stale),
      table(COLUMNS, rows, empty("No events", "Nothing in the log fits these filters.")),
      logPager(found),
    ];
  }

  return () => {
    const { filters } = address();
    const wrong = mistake(filters);
    return [
      heading(
        "Events",
        "One row for each attempt. Say who walked, and the door learns that walk as theirs.",
        button("Show new events", showNew, {
          style: arrived ? "primary" : "",
          off: !arrived && !page.error,
        }),
        button([icon("download"), "Export CSV"], exportCsv, { style: "", off: Boolean(wrong) }),
      ),
      filterBar(filters),
      wrong ? notice("unknown", wrong) : page.show(list),
    ];
  };
}
