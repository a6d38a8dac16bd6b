// Giving, labelling and removing cards.

import { toast } from "../actions.js";
import { send } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { plural } from "../format.js";
import { detail, field, notice, tick } from "../widgets.js";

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
    done: `Added a card for ${name}.`,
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
    done: "Saved the label.",
    submit: (body) => send("PATCH", path(person, card), { body }),
  });
}

export function removeCard(person, card, title) {
  const lostSince = () => [
    field("Lost since", { name: "lost_on", type: "date", required: true, min: "1971-01-01" }),
    detail(
      "The last day on which they surely had it. The walks that the door learnt with this card, " +
        "on that day or later, are erased: they may be a finder's.",
    ),
  ];
  ask({
    title: `Remove ${title}?`,
    content: ({ lost }) => [
      h("p", {}, "It stops working at once."),
      tick("It was lost: also take out what it taught since a date", { name: "lost" }),
      lost && lostSince(),
    ],
    verb: "Remove",
    danger: true,
    done: "The card is removed.",
    submit: ({ lost_on }) => send("DELETE", path(person, card), { parameters: { lost_on } }),
  });
}

export function removeCardByNumber() {
  ask({
    title: "Remove a card by its number",
    content: () => [
      numberField(),
      detail(
        "It stops working at once, whoever has it. To take out what it taught the door as well, " +
          "remove it on its holder's page instead.",
      ),
    ],
    verb: "Remove",
    danger: true,
    submit: async (body) => {
      const { people } = await send("POST", "/cards/removals", { body });
      toast(`Removed that card from ${people.join(" and ")}.`);
    },
  });
}
