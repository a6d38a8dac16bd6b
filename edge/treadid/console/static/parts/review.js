// The buttons with which an operator says who walked, or takes out what the door has learnt.

import { button, toast } from "../actions.js";
import { get, send, url } from "../api.js";
import { ask, askAbout } from "../dialog.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { mayChange } from "../session.js";
import { actions, detail, pill, shortened, tick } from "../widgets.js";
import { headline, summary, outcome } from "./decisions.js";
import { personInput } from "./person-input.js";

const NO_STEPS = "The steps of this walk were not kept, so the door learns nothing from it.";
const NOT_LEARNT =
  "Noted, but the door did not learn this walk. It may be too like another member's, " +
  "or they may not have agreed to be learnt. A grace period on their page lets them in.";

const ownReviews = new Map(); // by event, the version that this tab's review gave it

async function change(event, method, body) {
  const now = await send(method, `/events/${event.id}/review`, { body, version: event.version });
  ownReviews.set(event.id, now.review && now.version);
  return now;
}

/** Say which walk a dialog is about, since the dialog hides the row that it was opened from. */
function which(event) {
  const facts = detail(moment(event.time), ". ", outcome(event), ".");
  return h("div", { class: "stack tight which" }, summary(event), facts);
}

/** Whether a card came with a usable walk that was not recognised as its holder's. */
const isRefusedCard = ({ claimed, person, decision }) =>
  Boolean(claimed) && claimed !== person && decision !== "rejected";

function effect({ has_steps, in_template, review }, stranger) {
  if (in_template && !review)
    return "If you name anyone but the card's holder, what the door learnt here is erased for good.";
  if (!has_steps) return NO_STEPS;
  return stranger
    ? "A stranger's steps are erased after an hour, unless this door keeps them. Until then Undo loses nothing."
    : "The door learns this walk as theirs, however unlike their other walks, until you undo it.";
}

function correctionDialog(event) {
  return {
    title: "Who really walked?",
    content: ({ stranger }) => [
      which(event),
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
  };
}

function correct(event) {
  const reload = async () => (await get(url("/events", { ids: event.id }))).events[0] ?? event;
  askAbout(event, reload, correctionDialog);
}

/**
 * Confirm that a refused card's holder walked. It asks first: a slip could teach a thief's walk.
 */
function vouchForHolder(event) {
  const teaches =
    "The door learns this as a new way that they walk, however unlike their other walks. " +
    "Whoever walked can then get in as them, so be sure. Undo takes it out again.";
  ask({
    title: `Was that ${event.claimed}?`,
    content: () => [
      which(event),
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

function askToTakeOut(event, title, text, verb) {
  const content = () => [which(event), h("p", {}, text)];
  ask({ title, content, verb, danger: true, submit: () => change(event, "DELETE") });
}

function unlearn(event) {
  const text =
    "Do this if someone else may have walked. The event stays in the log, " +
    "and its passes are erased from the member's.";
  askToTakeOut(event, "Take out what the door learnt here?", text, "Unlearn");
}

/**
 * Undo a review. Ask first unless this tab made it, since another operator's review can put the
 * Undo button under the pointer just before a press.
 */
function undoReview(event) {
  if (ownReviews.get(event.id) === event.version) return change(event, "DELETE");
  const text =
    "This walk was reviewed earlier, or by someone else. What that taught is taken out too.";
  return askToTakeOut(event, "Undo this review?", text, "Undo");
}

/** Return the button that agrees with the door or the card, and the one that does not. */
function choices(event, about) {
  if (event.kind !== "walk") return [];
  if (isRefusedCard(event)) {
    const holder = shortened("That was ", event.claimed);
    return [
      button(holder, () => vouchForHolder(event)),
      button("Someone else", () => correct(event), { about: `Card of ${event.claimed}` }),
    ];
  }
  const agreement = event.person ? "Confirm" : "That was a stranger";
  const agree = () => change(event, "PUT", { person: event.person });
  return [
    event.decision !== "rejected" && button(agreement, agree, { about }),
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
  // Undo is put in the position of the button that was pressed, so that it keeps the focus.
  const undo = button("Undo", () => undoReview(event), { about });
  const agreed = event.actual === (isRefusedCard(event) ? event.claimed : event.person);
  return actions(state(event), agreed && undo, !agreed && undo);
}
