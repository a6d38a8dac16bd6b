import { button } from "../actions.js";
import { address, link, returnTo } from "../address.js";
import { send, url } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { day, moment, passCount } from "../format.js";
import { addCard, labelCard, removeCard } from "../parts/cards.js";
import { choiceGuide } from "../parts/choices.js";
import { consentButtons, consentNote, consentPill } from "../parts/consent.js";
import { graceCard } from "../parts/grace.js";
import { mergeWith } from "../parts/merge.js";
import { lastDay, meansPill, personButtons, standing } from "../parts/person.js";
import { Resource } from "../resource.js";
import { mayChange } from "../session.js";
import { card, detail, disc, facts, heading, name, row } from "../widgets.js";

function details({ person, panel_number }) {
  return card(
    "Membership",
    standing(person),
    facts({
      "Member ID": h("bdi", {}, person.member_id ?? "None"),
      "Gets in by": meansPill(person),
      Added: day(person.enrolled_at),
      "Last day": lastDay(person),
      "Number at the panel": panel_number,
    }),
    h(
      "div",
      { class: "row apart" },
      h("a", { href: link("events", { person_id: person.id }) }, "Their events"),
      mayChange() && h("a", { href: link("audit", { person_id: person.id }) }, "Changes to them"),
    ),
  );
}

function consent({ person }) {
  const note = consentNote(person);
  return card(
    "Consent to be recognised by their walk",
    consentPill(person),
    note ? h("p", { class: "name" }, note) : detail("There is no note."),
    mayChange() && row(consentButtons(person)),
  );
}

function entry(id, shape, title, details, ...buttons) {
  const words = h("div", {}, name(title), details);
  return h("li", { key: id }, disc("rejected", shape), words, mayChange() && row(buttons));
}

const removeButton = (work, about) => button("Remove", work, { style: "quiet danger", about });

function cards({ person, cards }) {
  const line = (held, index) => {
    const title = held.label ?? `Card ${index + 1}`;
    const details = [
      detail("Added ", day(held.added_at)),
      held.used_at ? detail("Last used ", moment(held.used_at)) : detail("No use recorded"),
    ];
    return entry(
      held.id,
      "card",
      title,
      details,
      button("Label", () => labelCard(person, held, title), { about: title }),
      removeButton(() => removeCard(person, held, title), title),
    );
  };
  return card(
    "Cards",
    mayChange() && button("Add a card", () => addCard(person), { style: "" }),
    cards.length ? h("ol", { class: "feed wrapping" }, cards.map(line)) : detail("None."),
  );
}

function batches({ person, batches }) {
  const line = ({ id, time, origin, passes }) => {
    const title = `${passCount(passes)}, ${origin}`;
    const isLast = origin === "enrolled" && passes === person.enrolled_passes;
    const last = isLast ? " They have no other enrolled ones, and will need enrolling again." : "";
    const text = `Do this if another person walked them. The steps are erased for good.${last}`;
    const submit = () => send("DELETE", `/people/${person.id}/batches/${id}`);
    const remove = () =>
      confirm(`Remove ${passCount(passes)}?`, text, "Remove", submit, "They are erased.");
    const details = [
      detail(moment(time)),
      origin === "candidate" && detail("Names nobody until walks on other days agree with it."),
    ];
    return entry(id, "live", title, details, removeButton(remove, title));
  };
  return card(
    "Passes",
    null,
    batches.length ? h("ol", { class: "feed" }, batches.map(line)) : detail("None."),
  );
}

export default function person(signal) {
  const { id = "none" } = address().filters;
  const member = new Resource(() => url(`/people/${encodeURIComponent(id)}`), { signal });
  const leave = () => returnTo("people", true);
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // for another tab or window
    event.preventDefault();
    returnTo("people");
  };
  const buttons = (shown) => [
    personButtons(shown, "", leave),
    button("Merge with…", () => mergeWith(shown), { style: "" }),
  ];
  const body = (found) =>
    h(
      "div",
      { class: "columns even" },
      h("div", { class: "stack" }, details(found), graceCard(found.person), consent(found)),
      h("div", { class: "stack" }, cards(found), batches(found)),
    );
  return () => {
    const shown = member.read()?.person;
    const back = h("a", { href: link("people"), onclick }, "All people");
    return [
      heading(shown?.name ?? "Person", back, shown && mayChange() && buttons(shown)),
      shown && mayChange() && choiceGuide(),
      member.show(body),
    ];
  };
}
