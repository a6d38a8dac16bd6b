// The buttons with which an operator says who walked, or takes out what the door has learnt.

import { button, toast } from "../actions.js";
import { send } from "../api.js";
import { ask, confirm } from "../dialog.js";
import { h } from "../dom.js";
import { mayChange } from "../session.js";
import { actions, detail, pill, tick } from "../widgets.js";
import { headline } from "./decisions.js";
import { personInput } from "./person-input.js";

const NO_STEPS = "The steps of this walk were not kept, so the door learns nothing from it.";
const NOT_LEARNT =
  "Noted, but the door did not learn this walk. It may be too like another member's, " +
  "or they may not have agreed to be learnt. A grace period on their page lets them in.";

function change(event, method, body) {
  return send(method, `/events/${event.id}/review`, { body, version: event.version });
}

/** Whether a card came with a usable walk that was not recognised as its holder's. */
const isRefusedCard = ({ claimed, person, decision }) =>
  Boolean(claimed) && claimed !== person && decision !== "rejected";

function effect({ has_steps }, stranger) {
  if (!has_steps) return NO_STEPS;
  return stranger
    ? "A stranger's steps are erased after an hour, unless this door keeps them. Until then Undo loses nothing."
    : "The door learns this walk as theirs, however unlike their other walks, until you undo it.";
}

function correct(event) {
  ask({
    title: "Who really walked?",
    content: ({ stranger }) => [
      personInput("Name", {
        name: "walker",
        required: true,
        pattern: ".*\\S.*",
        disabled: !!stranger,
      }),
      tick("A stranger: nobody who is enrolled", { name: "stranger" }),
      detail(effect(event, stranger)),
    ],
    verb: "Save",
    submit: ({ walker, stranger }) => change(event, "PUT", { person: stranger ? null : walker }),
  });
}

/** This asks first, since a slip would teach the door the walk of whoever has the card. */
function vouchForHolder(event) {
  const teaches =
    "The door learns this as a new way that they walk, however unlike their other walks. " +
    "Whoever walked can then get in as them, so be sure. Undo takes it out again.";
  ask({
    title: `Was that ${event.claimed}?`,
    content: () => [
      h("p", {}, event.has_steps ? teaches : NO_STEPS),
      h("p", {}, "If their card is locked out, that ends."),
    ],
    verb: "Yes, it was",
    submit: async () => {
      const { in_template } = await change(event, "PUT", { person: event.claimed });
      if (event.has_steps) toast(in_template ? "The door has learnt this walk." : NOT_LEARNT);
    },
  });
}

function unlearn(event) {
  const text =
    "Do this if someone else may have walked. The event stays in the log, " +
    "and its passes are erased from the member's.";
  confirm("Take out what the door learnt here?", text, "Unlearn", () => change(event, "DELETE"));
}

/** Return the button that agrees with the door or the card, and the one that does not. */
function choices(event, about) {
  if (event.kind !== "walk") return [];
  if (isRefusedCard(event)) {
    const holder = h("span", { class: "shortened" }, "That was ", h("bdi", {}, event.claimed));
    return [
      button(holder, () => vouchForHolder(event)),
      button("Someone else", () => correct(event), { about: `Card of ${event.claimed}` }),
    ];
  }
  const title = event.person ? "It was this person" : "It was a stranger";
  const agree = () => change(event, "PUT", { person: event.person });
  return [
    event.decision !== "rejected" && button("Confirm", agree, { about, title }),
    button("Change", () => correct(event), { about }),
  ];
}

function state({ review, in_template }) {
  if (review === "confirmed") return pill("match", "Confirmed");
  if (review) return pill("unknown", "Corrected");
  return in_template && pill("rejected", "Learnt");
}

export function reviewCell(event) {
  if (event.kind !== "walk" && !event.in_template) return null;
  if (!mayChange()) return actions(state(event));
  const about = headline(event);
  if (!event.review) {
    const [agree, disagree] = choices(event, about);
    const takeOut = event.in_template && button("Unlearn", () => unlearn(event), { about });
    return actions(state(event), agree, disagree, takeOut);
  }
  // Undo takes the place of the button that was pressed, and so keeps the focus.
  const undo = button("Undo", () => change(event, "DELETE"), { about });
  const agreed = event.actual === (isRefusedCard(event) ? event.claimed : event.person);
  return actions(state(event), agreed && undo, !agreed && undo);
}
