// How a person's standing is shown, and the changes that an administrator can make to it.

import { button, toast } from "../actions.js";
import { download, send } from "../api.js";
import { ask, confirm } from "../dialog.js";
import { h } from "../dom.js";
import { date, plural } from "../format.js";
import { detail, field, pill, select } from "../widgets.js";
import { CONSENT, consentNote, entryWarning } from "./consent.js";

export const ENTRIES = {
  walk: "Their walk, and a card if needed",
  learning: "Card, until their walk is learnt",
  card_only: "Card alone",
};
export const BARRING = "The door still names and logs them, but stays shut.";
export const SUSPENDING = "The door treats them as unknown, and keeps their steps for later.";

export const NAME = { name: "name", required: true, maxlength: 100, autocomplete: "off" };
export const MEMBER_ID = { name: "member_id", maxlength: 64, autocomplete: "off" };
export const LAST_DAY = { name: "last_day", type: "date", min: "1971-01-01", max: "9998-12-31" };

export function standing({ suspended, allowed_in, ended }) {
  const pills = [
    !allowed_in && pill("bad", "Barred"),
    suspended && pill("unknown", "Suspended"),
    ended && pill("bad", "Ended"),
  ];
  return h("div", { class: "pills" }, pills.some(Boolean) ? pills : pill("match", "Allowed in"));
}

function means({ entry, two_factor_ready, cards, enrolled_passes, grace_until }) {
  if (entry !== "walk" && !cards) return ["bad", "Needs a card"];
  if (entry === "card_only") return ["rejected", "Card only"];
  if (entry === "learning") return ["unknown", "Learning their walk"];
  if (grace_until) return ["unknown", "Grace period"];
  if (two_factor_ready) return ["match", "Ready for two factors"];
  return enrolled_passes ? ["rejected", "Walk only"] : ["bad", "Needs enrolling"];
}

export const meansPill = (person) => pill(...means(person));
export const holdings = ({ passes, cards }) =>
  `${plural(passes, "pass", "passes")}, ${plural(cards, "card")}`;
export const lastDay = ({ last_day }) => (last_day ? date(last_day) : "None");

function change({ id, version }, body) {
  return send("PATCH", `/people/${id}`, { body, version });
}

function edit(person) {
  const before = { ...person, consent: consentNote(person) };
  const changed = (values) =>
    Object.entries(values)
      .map(([key, value]) => [key, value || null])
      .filter(([key, value]) => value !== before[key]);
  ask({
    title: `Edit ${person.name}`,
    content: ({ entry = person.entry }) => [
      field("Name", { ...NAME, value: person.name }),
      field("Member ID, if any", { ...MEMBER_ID, value: person.member_id }),
      field("How they gave consent", {
        ...CONSENT,
        value: before.consent,
        required: before.consent !== null,
      }),
      select("They get in by", ENTRIES, { name: "entry", value: person.entry }),
      h("div", { class: "warning", role: "status" }, entryWarning(person, entry)),
      field("Last day of membership, if any", { ...LAST_DAY, value: person.last_day }),
    ],
    verb: "Save",
    submit: (values) => change(person, Object.fromEntries(changed(values))),
  });
}

async function exportData({ id }) {
  const path = `/people/${id}/export`;
  try {
    await download(path);
  } catch (error) {
    if (error.code !== "site_offline") throw error;
    const text =
      "The site's server cannot be asked for their events at the other doors. " +
      "Try again later, or export what this door holds.";
    ask({
      title: "The export would not be whole",
      content: () => [h("p", {}, text), detail(error.message)],
      verb: "Export this door only",
      submit: () => download(path, { this_door_only: true }),
    });
  }
}

function forget({ id, name, version }, afterwards) {
  const text =
    "This erases their name, steps, cards and events. A backup will not bring them back.";
  confirm(`Forget ${name}?`, text, "Forget", async () => {
    await send("DELETE", `/people/${id}`, { version });
    toast("They are forgotten.");
    afterwards?.();
  });
}

export function personButtons(person, style, whenForgotten) {
  const { allowed_in, suspended, name: about } = person;
  return [
    button("Edit", () => edit(person), { style, about }),
    button(allowed_in ? "Bar" : "Unbar", () => change(person, { allowed_in: !allowed_in }), {
      style,
      about,
      title: allowed_in && BARRING,
    }),
    button(suspended ? "Resume" : "Suspend", () => change(person, { suspended: !suspended }), {
      style,
      about,
      title: !suspended && SUSPENDING,
    }),
    button("Export", () => exportData(person), { style, about }),
    button("Forget", () => forget(person, whenForgotten), { style: `${style} danger`, about }),
  ];
}
