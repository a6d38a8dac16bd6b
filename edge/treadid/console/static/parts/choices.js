// The ways of stopping someone or changing how they get in, and when each is the right one.

import { h } from "../dom.js";

const CHOICES = {
  bar: {
    title: "Bar",
    when: "For someone who must not come in until you say so.",
    effect: "The door still names and logs them, but stays shut, for their card too.",
  },
  suspend: {
    title: "Suspend",
    when: "For someone who is away, or wants a pause from being recognised.",
    effect: "The door takes their walk for a stranger's and stays shut. It keeps their steps.",
  },
  end: {
    title: "A last day, under Edit",
    when: "For someone who is leaving.",
    effect: "The door stays shut after that day. Their data stays until you forget them.",
  },
  card_only: {
    title: "Card alone, under Edit",
    when: "For someone whose walk cannot or should not count, as in a wheelchair.",
    effect: "Their card opens the door, whoever carries it.",
  },
  forget: {
    title: "Forget",
    when: "For someone who asks to be erased, or has left for good.",
    effect: "It erases their name, steps, cards and events. A backup will not bring them back.",
  },
};

export const explained = (choice) => `${CHOICES[choice].when} ${CHOICES[choice].effect}`;

/** Describe all the choices, or those other than the one that is being made. */
export function choiceGuide(made) {
  const entry = ([choice, { title }]) =>
    choice !== made && h("li", {}, h("strong", {}, `${title}. `), explained(choice));
  const summary = made
    ? "The other choices"
    : "When to bar, suspend, end, set to card alone or forget";
  return h(
    "details",
    { class: "choices small" },
    h("summary", {}, summary),
    h("ul", { class: "stack tight" }, Object.entries(CHOICES).map(entry)),
  );
}
