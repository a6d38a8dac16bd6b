// Whether a person agrees to be recognised by their walk.

import { button } from "../actions.js";
import { send } from "../api.js";
import { ask, confirm } from "../dialog.js";
import { plural } from "../format.js";
import { detail, field, notice, pill } from "../widgets.js";
import { GRACE_DAYS } from "./grace.js";

export const CONSENT = { name: "consent", required: true, maxlength: 1000 };
const NO_NOTE = "not stated"; // what the API gives in place of a note

export const consentNote = ({ consent }) => (consent === NO_NOTE ? null : consent);

export function consentPill({ agreed }) {
  if (agreed === null) return pill("rejected", "Not stated");
  return agreed ? pill("match", "Agreed") : pill("bad", "Withdrawn");
}

/** Warn where a change in how someone gets in does more than it says, as to their consent. */
export function entryWarning(person, entry) {
  if (entry === person.entry) return null;
  if (entry === "card_only" && person.entry === "learning" && !person.enrolled_passes) {
    const text = "This withdraws their consent, and erases the walks that were learnt so far.";
    return notice("unknown", text);
  }
  if (entry === "learning") {
    const text = [
      person.enrolled_passes > 0 &&
        `The door knows their walk already, so this starts a grace period of ${GRACE_DAYS} days ` +
          "instead. After it their walk counts again. ",
      !person.agreed && "This records that they agree to be recognised by their walk.",
    ];
    return text.some(Boolean) && notice("unknown", text);
  }
  if (entry === "walk" && !person.enrolled_passes)
    return notice("unknown", "The door does not know their walk, so it will stay shut for them.");
  return null;
}

function withdraw({ id, name, version, passes, cards }) {
  const text = [
    passes > 0 && `This erases their walks (${plural(passes, "pass", "passes")}). `,
    "The door will not learn their walk, and their card alone opens it.",
    !cards && " They have no card, so give them one.",
  ];
  confirm(`Withdraw the consent of ${name}?`, text, "Withdraw consent", () =>
    send("DELETE", `/people/${id}/consent`, { version }),
  );
}

function record({ id, name, version, entry }) {
  ask({
    title: `Record the consent of ${name}`,
    content: () => [
      field("How they gave consent", CONSENT),
      detail(
        "They agree to be recognised by their walk. Earlier notes are kept.",
        entry === "card_only" && " They get in by card alone until you change that under Edit.",
      ),
    ],
    verb: "Record",
    submit: ({ consent: note }) =>
      send("PUT", `/people/${id}/consent`, { body: { note }, version }),
  });
}

export function consentButtons(person) {
  return [
    !person.agreed && button("Record consent", () => record(person), { style: "" }),
    person.agreed !== false &&
      button("Withdraw consent", () => withdraw(person), { style: "danger" }),
  ];
}
