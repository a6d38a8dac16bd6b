// Switching the door to cards alone for a set time, as for a drill or a repair.

import { button } from "../actions.js";
import { send } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { mayChange } from "../session.js";
import { detail, notice, select } from "../widgets.js";

// The lengths to choose from, keyed by minutes.
const SPANS = {
  15: "15 minutes",
  30: "30 minutes",
  60: "1 hour",
  120: "2 hours",
  240: "4 hours",
  480: "8 hours",
  1440: "1 day",
  4320: "3 days",
  10080: "7 days",
};
const USUAL_MINUTES = "60";
const IN_TRIAL = "This door is in trial mode, so only its log changes.";

function begin({ trial }) {
  const text =
    "A member's card opens this door with no walk, so a lost or borrowed card does too. " +
    "Members without a card are kept out, and nothing is learnt. Bars and last days still hold.";
  ask({
    title: "Switch to cards alone?",
    content: () => [
      h("p", {}, text),
      select("For how long", SPANS, { name: "minutes", value: USUAL_MINUTES }),
      detail("It ends by itself, and is noted in Audit."),
      trial && notice("unknown", IN_TRIAL),
    ],
    verb: "Switch",
    danger: true,
    submit: ({ minutes }) => send("PUT", "/cards-alone", { body: { minutes: Number(minutes) } }),
  });
}

export function cardsAloneButton({ door }) {
  const offered = mayChange() && !door.cards_alone_until;
  return offered && button("Switch to cards alone", () => begin(door), { style: "" });
}

export function cardsAloneNotice({ door }) {
  if (!door.cards_alone_until) return null;
  const text = [
    h("strong", {}, "Cards alone until ", moment(door.cards_alone_until), ". "),
    door.trial ? IN_TRIAL : "A member's card opens the door, and no walk is checked.",
  ];
  const end = () => send("DELETE", "/cards-alone");
  const look = { style: "", about: "Cards alone" };
  return notice("unknown", text, mayChange() && button("End now", end, look));
}
