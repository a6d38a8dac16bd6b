import { address, link, setFilters } from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { capital, moment } from "../format.js";
import { logPager } from "../parts/pager.js";
import { Resource } from "../resource.js";
import { detail, empty, heading, name, select, table } from "../widgets.js";

const SUBJECTS = {
  People: {
    added: "Added a person",
    enrolled: "Enrolled passes",
    batch_removed: "Removed passes",
    unlearnt: "Took out what a lost card taught",
    renamed: "Renamed",
    id_set: "Set the member ID",
    consent_noted: "Noted consent",
    consent_given: "Recorded consent",
    consent_withdrawn: "Withdrew consent",
    merged: "Merged two entries",
    exported: "Exported their data",
    forgot: "Forgot a person",
  },
  "Who gets in": {
    barred: "Barred",
    unbarred: "Lifted a bar",
    suspended: "Suspended",
    resumed: "Ended a suspension",
    end_date_set: "Set the last day",
    entry_set: "Set how they get in",
    grace_begun: "Gave a grace period",
    grace_ended: "Ended a grace period",
    card_added: "Added a card",
    card_labelled: "Labelled a card",
    card_removed: "Removed a card",
    lockout_ended: "Ended a lock-out",
    cards_alone_begun: "Switched to cards alone",
    cards_alone_ended: "Ended cards alone",
  },
  Reviews: {
    confirmed: "Confirmed a walk",
    corrected: "Corrected a walk",
    review_undone: "Undid a review",
  },
  "Imports and restores": {
    import_begun: "Began an import",
    imported: "Imported a list",
    restored: "Restored a backup",
    restore_confirmed: "Confirmed a restore",
  },
  "The device": {
    clock_confirmed: "Confirmed the clock",
    upgraded: "Upgraded the gallery",
  },
  "Operators and tokens": {
    account_added: "Added an operator",
    account_changed: "Changed an operator",
    account_removed: "Removed an operator",
    password_set: "Set a password",
    token_added: "Added a token",
    token_removed: "Removed a token",
  },
};
const ACTIONS = Object.assign({}, ...Object.values(SUBJECTS));
const CHOICES = {
  "": "Everything",
  ...Object.fromEntries(Object.keys(SUBJECTS).map((key) => [key, key])),
};
const WAYS = {
  console: "Console",
  api: "API",
  command: "Command line",
  python: "Python",
  list: "A members' list",
  door: "At the door",
  upgrade: "An upgrade",
};

function what({ action, detail: words }) {
  return [
    h("strong", {}, ACTIONS[action] ?? capital(action.replaceAll("_", " "))),
    words && h("div", { class: "note" }, detail(words)),
  ];
}

const COLUMNS = [
  { title: "Change", kind: "main", cell: what },
  {
    title: "Person",
    cell: ({ person, person_id: id }) =>
      person && h("a", { class: "name", href: link("person", { id }) }, person),
  },
  { title: "By", cell: ({ actor, via }) => [name(actor), detail(WAYS[via] ?? via)] },
  { title: "Time", cell: ({ time }) => moment(time) },
];

export default function audit(signal) {
  const wanted = () => {
    const { person_id, before, subject } = address().filters;
    return url("/audit", {
      person_id,
      before,
      actions: Object.keys(SUBJECTS[subject] ?? {}).join(),
    });
  };
  const log = new Resource(wanted, { signal });
  const onchange = ({ target }) => setFilters({ subject: target.value, before: null });
  const list = (found) => [
    table(COLUMNS, found.entries, empty("No changes yet"), (entry) => entry.number),
    logPager(found),
  ];
  return () => [
    heading(
      "Audit",
      "Who changed what at this door. A forgotten person's name is gone from here too.",
      address().filters.person_id &&
        h("a", { class: "button", href: link("audit") }, "Show everyone's"),
    ),
    h(
      "div",
      { class: "filters" },
      select("Show", CHOICES, { value: address().filters.subject ?? "", onchange }),
    ),
    log.show(list),
  ];
}
