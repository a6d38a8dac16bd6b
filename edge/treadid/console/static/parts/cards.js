// Giving, labelling and removing cards.

import { toast } from "../actions.js";
import { send } from "../api.js";
import { ask, confirm } from "../dialog.js";
import { plural } from "../format.js";
import { detail, field, notice } from "../widgets.js";

const LABEL = { name: "label", maxlength: 100, autocomplete: "off" };

const numberField = () => [
  field("Card number", { name: "card", required: true, maxlength: 100, autocomplete: "off" }),
  detail("As printed, such as 212:7041 or 13900673. It is never shown again."),
];

export const cardFields = () => [numberField(), field("Card label, if any", LABEL)];

const path = (person, card) => `/people/${person.id}/cards/${card.id}`;

export function addCard({ id, name, cards }) {
  const others =
    `They have ${plural(cards, "other card")}, which will go on working. ` +
    "If this one replaces a lost card, remove that too.";
  ask({
    title: `Add a card for ${name}`,
    content: () => [cardFields(), cards > 0 && notice("unknown", others)],
    verb: "Add",
    submit: ({ card, label }) =>
      send("POST", `/people/${id}/cards`, { body: { card, label: label || null } }),
  });
}

export function labelCard(person, card, title) {
  ask({
    title: `Label ${title}`,
    content: () => [
      field("Card label", { ...LABEL, value: card.label }),
      detail("Such as “Blue fob”. Every operator can read it, so leave the card's number out."),
    ],
    verb: "Save",
    submit: (body) => send("PATCH", path(person, card), { body }),
  });
}

export function removeCard(person, card, title) {
  confirm(`Remove ${title}?`, "It stops working at once.", "Remove", () =>
    send("DELETE", path(person, card)),
  );
}

export function removeCardByNumber() {
  ask({
    title: "Remove a card by its number",
    content: () => [numberField(), detail("It stops working at once, whoever has it.")],
    verb: "Remove",
    danger: true,
    submit: async (body) => {
      const { people } = await send("POST", "/cards/removals", { body });
      toast(`Removed that card from ${people.join(" and ")}.`);
    },
  });
}
