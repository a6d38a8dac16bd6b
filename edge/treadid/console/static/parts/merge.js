// Making one entry of two that are the same person.

import { toast } from "../actions.js";
import { get, url } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { day } from "../format.js";
import { detail, fact, name, notice } from "../widgets.js";
import { changePerson } from "./person-changes.js";
import { personInput } from "./person-input.js";
import { holdings } from "./person.js";

/**
 * Find the other entry by its whole name or ID. A merge cannot be undone, so nothing is guessed.
 */
async function findOther(person, typed) {
  const search = typed.trim();
  const { people } = await get(url("/people", { search, limit: 1000 }));
  const named = people.filter(
    (each) => each.name.toLowerCase() === search.toLowerCase() || each.member_id === search,
  );
  const others = named.filter(({ id }) => id !== person.id);
  if (others.length === 1) return others[0];
  if (others.length) throw new Error("Several entries fit that. Give the other's whole name.");
  if (named.length) throw new Error("That is this entry. Name the other one.");
  throw new Error("Nobody has that name or ID. Give the whole of it.");
}

function entry(term, person) {
  const id = person.member_id && ["ID ", h("bdi", {}, person.member_id), ". "];
  const about = detail(id, `${holdings(person)}. Added `, day(person.enrolled_at), ".");
  return h("dl", { class: "name" }, fact(term, [name(person.name), about]));
}

function confirmMerge(person, duplicate) {
  const effect =
    "The entry that stays gets the cards, passes and events of both. Of two bars, suspensions, " +
    "end dates, consents or ways of getting in, the stricter stands. This cannot be undone.";
  const both = [person, duplicate];
  const erases = both.some(({ agreed }) => agreed === false) && both.some(({ passes }) => passes);
  ask({
    title: "Merge these two entries?",
    content: () => [
      entry("Goes", duplicate),
      entry("Stays", person),
      h("p", {}, effect),
      erases && notice("unknown", "One entry has withdrawn consent, so the passes are erased."),
    ],
    verb: "Merge",
    danger: true,
    submit: async () => {
      await changePerson(person, "POST", "/merge", { duplicate_id: duplicate.id });
      toast(`Merged ${duplicate.name} into ${person.name}.`);
    },
  });
}

export function mergeWith(person) {
  ask({
    title: `Merge another entry into ${person.name}`,
    content: () => [
      personInput("The other entry's name or member ID", { name: "other", required: true }),
      detail("Do this only if both are one person. You confirm it next."),
    ],
    verb: "Next",
    submit: async ({ other }) => confirmMerge(person, await findOther(person, other)),
  });
}
