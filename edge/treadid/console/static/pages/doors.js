import { button } from "../actions.js";
import { url } from "../api.js";
import { device } from "../device.js";
import { h } from "../dom.js";
import { duration, moment, plural } from "../format.js";
import { summary, outcome } from "../parts/decisions.js";
import { Resource } from "../resource.js";
import { detail, empty, heading, name, notice, pill, table } from "../widgets.js";

const STATES = {
  in_step: ["match", "In step"],
  not_heard_from: ["unknown", "Not heard from"],
  revoked: ["bad", "Revoked"],
  offline: ["bad", "Out of contact"],
  unknown: ["rejected", "Not known"],
};
const LOG_EVERY_MS = 15_000; // each load is a connection to the site's server

function doorList({ doors }, fresh) {
  const columns = [
    {
      title: "Door",
      kind: "main",
      cell: (door) => [name(door.name), door.this_door && detail("This device")],
    },
    { title: "State", cell: (door) => pill(...STATES[fresh ? door.state : "unknown"]) },
    {
      title: "Last synced",
      cell: ({ age_s }) => (age_s === null ? "Never" : `${duration(age_s)} ago`),
    },
  ];
  const alone = empty(
    "This door stands alone",
    "Doors that are joined into a site share their people. The manual says how.",
  );
  return table(columns, doors, alone, (door) => door.name);
}

// At a site, `door` is where an event happened and `action` is what that door did.
const asLocal = (event) => ({ ...event, door: event.action });
const LOG_COLUMNS = [
  { title: "Event", kind: "main", cell: (event) => summary(asLocal(event)) },
  { title: "Time", cell: (event) => moment(event.time) },
  { title: "At", cell: (event) => h("span", { class: "name" }, event.door) },
  { title: "Door", kind: "words", cell: (event) => outcome(asLocal(event)) },
];

function warnings({ may_open, in_contact, unsent_changes }) {
  const waiting = `${plural(unsent_changes, "change")} made here will reach the other doors when contact is back.`;
  return [
    !may_open &&
      notice("bad", "This door is revoked or too long out of contact, so it stays shut."),
    !in_contact && unsent_changes > 0 && notice("unknown", waiting),
  ];
}

export default function doors(signal) {
  const site = new Resource(() => url("/doors"), { signal });
  const log = new Resource(() => site.data?.in_contact && url("/doors/events"), {
    signal,
    everyMs: LOG_EVERY_MS,
  });

  function siteLog({ in_contact }) {
    const reload = button("Reload", () => log.load(), { style: "", off: !in_contact });
    const away = empty("The site's log is out of reach", "It shows again when contact is back.");
    log.read();
    return [
      h("div", { class: "row apart" }, h("h2", {}, "Latest events at all doors"), reload),
      in_contact
        ? log.show(({ events }) => table(LOG_COLUMNS, events, empty("No events yet")))
        : h("div", { class: "card" }, away),
    ];
  }

  return () => [
    heading("Doors", "The doors that share this gallery."),
    site.show((found) => [
      warnings(found),
      doorList(found, !site.error && !device.lost),
      found.joined && siteLog(found),
    ]),
  ];
}
