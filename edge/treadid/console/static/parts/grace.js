// The days in which a member's card is enough, while the door learns their walk anew.

import { button } from "../actions.js";
import { send } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { mayChange } from "../session.js";
import { card, detail, field, notice, pill, row } from "../widgets.js";

export const GRACE_DAYS = 14;
const DAYS = { name: "days", type: "number", required: true, min: 1, max: 90, step: 1 };
const PURPOSE =
  "For someone whose walk has changed, as with an injury or new shoes. " +
  "Their card is enough for some days, while the door learns their walk anew.";

function begin({ id, name, cards }) {
  const text =
    "Until it ends, their card opens the door whoever carries it. " +
    "The door learns from the walks that come with the card. It ends by itself.";
  ask({
    title: `A grace period for ${name}`,
    content: () => [
      h("p", {}, text),
      field("Days from now, 1 to 90", { ...DAYS, value: GRACE_DAYS }),
      !cards && notice("unknown", "They have no card, so this does nothing until they get one."),
    ],
    verb: "Start",
    submit: ({ days }) => send("PUT", `/people/${id}/grace`, { body: { days: Number(days) } }),
  });
}

/** Describe a person's grace period. Someone whose card is always enough cannot have one. */
export function graceCard(person) {
  const { id, entry, grace_until } = person;
  if (entry !== "walk") return null;
  const end = () => send("DELETE", `/people/${id}/grace`);
  const start = grace_until ? "Change its end" : "Give a grace period";
  return card(
    "Grace period",
    grace_until && pill("unknown", "Running"),
    grace_until
      ? h("p", {}, "Their card is enough until ", moment(grace_until), ".")
      : detail(PURPOSE),
    mayChange() &&
      row(
        button(start, () => begin(person), { style: "" }),
        grace_until && button("End it now", end, { style: "" }),
      ),
  );
}
