import { act, button, submitButton, toast, valuesOf } from "../actions.js";
import { link } from "../address.js";
import { send } from "../api.js";
import { device } from "../device.js";
import { ask, confirm } from "../dialog.js";
import { h } from "../dom.js";
import { clock, duration, plain, plural } from "../format.js";
import { floorCard } from "../parts/floor.js";
import { tracesCard } from "../parts/traces.js";
import { mayChange } from "../session.js";
import {
  card,
  detail,
  disc,
  empty,
  field,
  heading,
  name,
  notice,
  pill,
  row,
  tick,
} from "../widgets.js";

const GUIDE = [
  ["Ask first", "Their steps and name are kept, encrypted, until they ask to be forgotten."],
  ["Cross the plates a few times", "Without aiming, and once more briskly."],
  ["Show their card, if they have one", "It becomes theirs only if you accept it here."],
  [
    "Save",
    "Within 10 minutes. Until then nothing is stored, and only cards that need no walk get in.",
  ],
];
const HURRY_S = 120;

function startForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    act(() => send("POST", "/enrolment", { body: valuesOf(event.target) }));
  };
  const form = h(
    "form",
    { class: "stack", onsubmit },
    field("Name", { name: "person", required: true, maxlength: 100, autocomplete: "off" }),
    field("How they gave consent", {
      name: "consent",
      required: true,
      maxlength: 1000,
      value: "Agreed in person",
    }),
    tick("They have agreed to be recognised by their walk.", { required: true }),
    row(submitButton("Start walking")),
    detail("A name that is already enrolled gains more passes, and this note."),
  );
  const step = ([title, text]) => h("li", {}, h("strong", {}, title), detail(text));
  return [
    card(
      "Who is enrolling?",
      null,
      mayChange() ? form : detail("Only an administrator can enrol someone."),
    ),
    card("How it goes", null, h("ol", { class: "guide" }, GUIDE.map(step))),
  ];
}

function change(draft, method, path, body) {
  return send(method, `/enrolment${path}`, { body, version: draft.id });
}

function walks(draft) {
  const entry = ({ number, time, usable, feedback }) => {
    const about = `Walk ${number}`;
    const discard = () => change(draft, "DELETE", `/walks/${number}`);
    return h(
      "li",
      { key: number },
      disc(usable ? "match" : "rejected"),
      h("div", {}, h("strong", {}, about), " at ", clock(time), detail(plain(feedback))),
      usable && mayChange() && button("Discard", discard, { about }),
    );
  };
  return draft.walks.length > 0 && h("ol", { class: "feed" }, draft.walks.map(entry));
}

/** Anyone who passes may show a card, so it is the operator who says whose it is. */
function offer(draft) {
  const { offered_card: number, cards, person } = draft;
  if (!number) return null;
  const text = [
    number === 1 ? "A card was shown. " : `${number} cards were shown. The last is on offer. `,
    ["Accept it only if you saw ", name(person), " show it."],
    cards > 0 && " It replaces the one that you accepted.",
  ];
  const accept = () => change(draft, "PUT", `/cards/${number}`);
  return notice("unknown", text, mayChange() && button("Accept card", accept, { style: "" }));
}

function doubts({ already_enrolled, other_walker, looks_like, duplicate }) {
  const [before, after] = duplicate
    ? ["This walker seems to be enrolled already, as ", ". Save only if it is someone else."]
    : ["This walk is close to that of ", ". The door may fail to tell them apart."];
  const sameName = other_walker
    ? "These walks do not fit the person who has this name. Save only if it is the same person."
    : "This name is enrolled already. The walks will be added to theirs.";
  return [
    already_enrolled && notice("unknown", sameName),
    looks_like && notice("unknown", [before, name(looks_like), after]),
  ];
}

function save(draft) {
  const force = draft.duplicate || draft.other_walker;
  const submit = async () => {
    const done = await change(draft, "POST", "/save", { force });
    toast(
      [
        `Enrolled ${done.person}, with ${plural(done.passes, "pass", "passes")}.`,
        ...done.left_out,
      ].join(" "),
    );
    location.hash = link("live");
  };
  const cardLeftOut = draft.offered_card && !draft.cards;
  if (!force && !draft.warning && !cardLeftOut) return submit();
  const content = () => [
    cardLeftOut && notice("unknown", "The card that was shown is not accepted, so it is left out."),
    draft.warning && notice("unknown", plain(draft.warning)),
    force && doubts(draft),
  ];
  return ask({ title: "Save as it is?", content, verb: "Save anyway", submit });
}

function cancel(draft) {
  const submit = () => change(draft, "DELETE", "");
  if (!draft.walks.some((walk) => walk.usable)) return submit();
  return confirm("Drop this enrolment?", "Its walks will be lost.", "Drop it", submit);
}

function progress(draft, status) {
  const leftS = Math.max(0, (Date.parse(draft.expires_at) - Date.parse(status.time)) / 1000);
  const ready = draft.enough && !draft.duplicate && !draft.other_walker;
  const off = !draft.walks.some((walk) => walk.usable) && !draft.cards;
  return card(
    `Enrolling ${draft.person}`,
    pill(leftS < HURRY_S ? "unknown" : "rejected", `${duration(leftS)} left`),
    h("progress", { value: draft.progress, "aria-label": "Progress" }),
    h("p", { class: "advice", "aria-live": "polite" }, draft.advice),
    // Above the walks, so that one arriving does not move them.
    mayChange() &&
      row(
        button("Save", () => save(draft), { style: ready ? "primary" : "", off }),
        button("Cancel", () => cancel(draft), { style: "" }),
        draft.cards > 0 && pill("match", "Card accepted"),
      ),
    offer(draft),
    draft.card_problem && notice("unknown", draft.card_problem),
    doubts(draft),
    walks(draft),
  );
}

export default function enrol() {
  let active; // as last heard, so that a moment without contact does not empty the form

  function body({ enrolment, status }) {
    active = enrolment?.active ?? active;
    if (active === false) return h("div", { class: "columns even" }, startForm());
    if (!enrolment || !status) return h("div", { class: "card" }, empty("Waiting for the device…"));
    const plates = h("div", { class: "stack" }, tracesCard(), floorCard());
    return h("div", { class: "columns even" }, progress(enrolment, status), plates);
  }

  return () => [heading("Enrol", "Add someone by having them walk over the plates."), body(device)];
}
