import { act, button, submitButton, valuesOf } from "../actions.js";
import { send } from "../api.js";
import { device } from "../device.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { CONSENT } from "../parts/consent.js";
import {
  cancel,
  change,
  endedByOperator,
  endedHere,
  save,
  walkList,
  warnings,
} from "../parts/enrolment-walks.js";
import { floorCard } from "../parts/floor.js";
import { tracesCard } from "../parts/traces.js";
import { mayChange, operator } from "../session.js";
import {
  NAME,
  card,
  detail,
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
  [
    "Ask for one walk at a time",
    "They cross three times without aiming. One of the walks is brisker.",
  ],
  [
    "Check each walk's time and weight",
    "Discard a passer-by's. A walk that may be someone else's counts only if you confirm it.",
  ],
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
    field("Name", { ...NAME, name: "person" }),
    field("How they gave consent", { ...CONSENT, value: "Agreed in person" }),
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

/** Offer the card that was shown. Any passer-by could have shown it, so it needs accepting. */
function offer(draft) {
  const { offered_card: number, cards, person } = draft;
  if (!number) return null;
  const text = [
    number === 1 ? "A card was shown. " : `${number} cards were shown. The last is on offer. `,
    ["Accept it only if you saw ", name(person), " show it."],
    cards > 0 && " It replaces the one that you accepted.",
  ];
  const accept = () => change(draft, "PUT", `/cards/${number}`);
  const look = { style: "", about: `Card ${number}` };
  return notice("unknown", text, mayChange() && button("Accept card", accept, look));
}

function prompt({ walking, enough, walks }) {
  const good = walks.filter(({ usable }) => usable).length;
  if (walking) return "Someone is crossing…";
  if (walks.some(({ in_doubt }) => in_doubt)) return "Confirm or discard what is in doubt";
  if (enough) return "Check the walks, and save";
  return good ? "Ask for the next walk" : "Ask for the first walk";
}

function progress(draft, status) {
  const leftS = Math.max(0, (Date.parse(draft.expires_at) - Date.parse(status.time)) / 1000);
  const ready = draft.enough && !draft.duplicate && !draft.other_walker;
  const off = !draft.walks.some((walk) => walk.usable) && !draft.cards;
  return card(
    `Enrolling ${draft.person}`,
    pill(leftS < HURRY_S ? "unknown" : "rejected", `${duration(leftS)} left`),
    h("progress", { value: draft.progress, "aria-label": "Progress" }),
    h(
      "div",
      { class: "prompt", "aria-live": "polite" },
      h("strong", {}, prompt(draft)),
      h("p", { class: "advice" }, draft.advice),
    ),
    // The buttons go above the walks, so that a new walk does not move them.
    mayChange() &&
      row(
        button("Save", () => save(draft), { style: ready ? "primary" : "", off }),
        button("Cancel", () => cancel(draft), { style: "" }),
        draft.cards > 0 && pill("match", "Card accepted"),
      ),
    walkList(draft),
    // The notices go below the walks, so that a new notice does not move the walks' buttons.
    offer(draft),
    draft.card_problem && notice("unknown", draft.card_problem),
    warnings(draft),
    draft.started_by !== operator() && detail("Started by ", name(draft.started_by), "."),
  );
}

export default function enrol() {
  let last; // the enrolment as last heard of, so that a short loss of contact keeps the form
  let watchedId;

  function body({ enrolment, status }) {
    last = enrolment ?? last;
    if (last?.active) watchedId = last.id;
    if (last?.active === false) {
      const endedElsewhere = last.id === watchedId && last.id !== endedHere;
      return [
        h(
          "div",
          { class: "warning", role: "status" },
          endedElsewhere && endedByOperator(last) && notice("unknown", last.notice),
        ),
        h("div", { class: "columns even" }, startForm()),
      ];
    }
    if (!enrolment || !status) return h("div", { class: "card" }, empty("Waiting for the device…"));
    const plates = h("div", { class: "stack" }, tracesCard(), floorCard());
    return h("div", { class: "columns even" }, progress(enrolment, status), plates);
  }

  return () => [heading("Enrol", "Add someone by having them walk over the plates."), body(device)];
}
