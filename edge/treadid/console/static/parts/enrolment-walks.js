// An enrolment's walks: the list in which an operator sorts them, and the question before saving.

import { button, toast } from "../actions.js";
import { go } from "../address.js";
import { send } from "../api.js";
import { device } from "../device.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { clock, passCount, plain, plural } from "../format.js";
import { mayChange } from "../session.js";
import { detail, disc, name, notice, pill, row, shortened } from "../widgets.js";

/** The id of the enrolment that this tab saved or cancelled. Its end needs no notice here. */
export let endedHere = null;

export const endedByOperator = ({ ended }) => ["saved", "cancelled"].includes(ended);

export function change(draft, method, path, body) {
  return send(method, `/enrolment${path}`, { body, version: draft.id });
}

async function end(draft, method, path, body) {
  endedHere = draft.id; // the stream may tell of the end before the answer comes
  try {
    return await change(draft, method, path, body);
  } catch (error) {
    endedHere = null;
    throw error;
  }
}

function label({ number, time, weight_kg }) {
  const weight = weight_kg && `, ${Math.round(weight_kg)} kg`;
  return [h("strong", {}, `Walk ${number}`), " at ", clock(time), weight];
}

function entry(draft, walk) {
  const { number, usable, in_doubt, confirmed, feedback } = walk;
  const [about, path] = [`Walk ${number}`, `/walks/${number}`];
  const words = h(
    "div",
    {},
    label(walk),
    in_doubt && [" ", pill("unknown", "In doubt")],
    confirmed && [" ", pill("match", "Confirmed")],
    detail(in_doubt ? feedback : plain(feedback)),
  );
  const buttons = row(
    in_doubt &&
      button(shortened("It was ", draft.person), () => change(draft, "PUT", path), { about }),
    button("Discard", () => change(draft, "DELETE", path), { about }),
  );
  const tone = in_doubt ? "unknown" : usable ? "match" : "rejected";
  return h("li", { key: number }, disc(tone), words, mayChange() && buttons);
}

export function walkList(draft) {
  const entries = draft.walks.map((walk) => entry(draft, walk));
  return entries.length > 0 && h("ol", { class: "feed wrapping", "aria-label": "Walks" }, entries);
}

export function warnings({ already_enrolled, restrictions, other_walker, looks_like, duplicate }) {
  const [before, after] = duplicate
    ? ["This walker seems to be enrolled already, as ", ". Save only if it is someone else."]
    : ["This walk is close to that of ", ". The door may fail to tell them apart."];
  const sameName = other_walker
    ? "These walks do not fit the person who has this name. Save only if it is the same person."
    : "This name is enrolled already. The walks will be added to theirs.";
  return [
    already_enrolled && notice("unknown", sameName),
    restrictions.length > 0 && notice("bad", restrictions.join(" ")),
    looks_like && notice("unknown", [before, name(looks_like), after]),
  ];
}

/**
 * Return the `status` and `ready` options of a dialog about an enrolment. The enrolment goes on
 * while the dialog is open, so these warn of new walks, and block the dialog if it ends or changes.
 */
function watchEnrolment(draft, ifWalksCome) {
  const isOver = () => !device.enrolment.active || device.enrolment.id !== draft.id;
  const isNew = ({ number }) => draft.walks.every((seen) => seen.number !== number);
  const about = ({ person, already_enrolled, restrictions }) =>
    [person, already_enrolled, restrictions].join();
  const obstacle = () => {
    if (!device.enrolment || endedHere === draft.id) return null;
    if (isOver()) return device.enrolment.notice ?? "This enrolment has ended.";
    const isSame = about(device.enrolment) === about(draft);
    return !isSame && "Someone has changed or added the person of this name. Close this to look.";
  };
  const status = () => {
    const text = obstacle() || (device.enrolment?.walks?.some(isNew) && ifWalksCome);
    return text && notice("unknown", text);
  };
  return { status, ready: () => !obstacle() };
}

/**
 * Ask before saving. Only the walks and card that the dialog lists are stored, even if more come.
 */
export function save(draft) {
  const walks = draft.walks.filter(({ usable }) => usable);
  const doubted = draft.walks.filter(({ in_doubt }) => in_doubt).length;
  const force = draft.duplicate || draft.other_walker;
  const cautions = [
    doubted > 0 && `This leaves out ${plural(doubted, "walk")} in doubt.`,
    draft.offered_card &&
      !draft.cards &&
      "The card that was shown is not accepted, so it is left out.",
    draft.warning,
  ].filter(Boolean);
  const content = () => [
    h("p", {}, "These will be stored for ", name(draft.person), ":"),
    h(
      "ul",
      { class: "list-rows", tabindex: 0, "aria-label": "What is saved" },
      walks.map((walk) => h("li", {}, label(walk))),
      draft.cards > 0 && h("li", {}, "The card that was accepted"),
    ),
    cautions.length > 0 && notice("unknown", cautions.join(" ")),
    warnings(draft),
  ];
  const submit = async () => {
    const body = { force, walks: walks.map(({ number }) => number), card: draft.accepted_card };
    const done = await end(draft, "POST", "/save", body);
    const enrolled = `Enrolled ${done.person}, with ${passCount(done.passes)}.`;
    toast([enrolled, ...done.restrictions].join(" "));
    go("live");
  };
  const isPlain = !force && !cautions.length;
  ask({
    title: isPlain ? "Save this enrolment?" : "Save as it is?",
    content,
    verb: isPlain ? "Save" : "Save anyway",
    submit,
    ...watchEnrolment(draft, "Someone has crossed since this opened. That walk will not be saved."),
  });
}

export function cancel(draft) {
  const submit = async () => {
    await end(draft, "DELETE", "");
    toast("The enrolment is cancelled. Nothing was saved.");
  };
  if (!draft.walks.some(({ usable, in_doubt }) => usable || in_doubt)) return submit();
  return ask({
    title: "Drop this enrolment?",
    content: () => h("p", {}, "Its walks will be lost."),
    verb: "Drop it",
    danger: true,
    submit,
    ...watchEnrolment(draft),
  });
}
