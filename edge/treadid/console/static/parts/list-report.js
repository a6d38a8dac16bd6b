// What a members' list would do, or has done, row by row.

import { button } from "../actions.js";
import { h, redraw } from "../dom.js";
import { count, sentence } from "../format.js";
import { detail, facts, field, name, pill, row, tick } from "../widgets.js";

const PAGE = 200; // rows shown at a time. The page is redrawn every second, too often for 10,000
const SEARCH_ABOVE = 20;

const COUNTS = {
  planned: ["Add", "Update", "End", "Leave as they are", "Hold", "Refuse"],
  done: ["Added", "Updated", "Ended", "Left as they were", "Held", "Refused"],
};

const sentences = (phrases) => phrases.map(sentence).join(" ");
const rowNumber = (number) => h("span", { class: "muted" }, `Row ${number}: `);

export function counts({ added, updated, ended, unchanged, held, refused }, tense) {
  const [add, update, end, leave, hold, refuse] = COUNTS[tense];
  return facts({
    [add]: count(added),
    [update]: count(updated),
    [end]: ended > 0 && count(ended),
    [leave]: count(unchanged),
    [hold]: held.length > 0 && count(held.length),
    [refuse]: count(refused.length),
  });
}

function changedRow({ row, person, added, changes }) {
  const words = sentences(added ? ["new member", ...changes] : changes);
  return [rowNumber(row), name(person), detail(words)];
}

const heldRow = ({ row, person, reasons }) => [
  rowNumber(row),
  name(person),
  detail(sentences(reasons)),
];

const refusedRow = ({ row, reason }) => [rowNumber(row), sentence(reason)];

const missingMember = ({ person, ended, kept_because }) => [
  name(person),
  ended && [" ", pill("bad", "Membership ends")],
  kept_because && detail(`Kept, as ${kept_because}.`),
];

/** Keeps the operator's place in the long lists of one report. */
export class ListReport {
  #search = "";
  #offsets = new Map();

  /** Describe an import's result. Given the `list` of a dry run, offer its choices too. */
  show(result, list = null) {
    const { changed, refused, missing } = result;
    const held = list?.heldRows ?? result.held;
    const length = changed.length + held.length + refused.length + missing.length;
    return [
      (length > SEARCH_ABOVE || this.#search) && this.#searchField(),
      list ? this.#heldChoices(held, list) : this.#heldResult(held),
      this.#section("Refused rows", refused, refusedRow, () =>
        detail("These change nothing. Correct them in the file, and choose it again."),
      ),
      this.#section("Changes", changed, changedRow),
      this.#section("Not on the list", missing, missingMember, () => list && endingChoice(list)),
    ];
  }

  #heldChoices(held, list) {
    const choice = (rows, label) =>
      tick(label, {
        checked: rows.every(({ row }) => list.accepted.has(row)),
        onchange: ({ target }) => list.accept(rows, target.checked),
      });
    const line = (entry) => choice([entry], h("div", {}, heldRow(entry)));
    return this.#section("Held rows", held, line, (shown) => [
      detail(
        "These would overrule an operator, or rest on a guess. Tick a row to accept all that it " +
          "says, which then shows under Changes.",
      ),
      shown.length > 1 && choice(shown, `Accept all ${count(shown.length)} shown`),
    ]);
  }

  #heldResult(held) {
    return this.#section("Held rows", held, heldRow, () =>
      detail("These were not done. To accept one, import the list again and tick it."),
    );
  }

  #searchField() {
    const oninput = ({ target }) => {
      this.#search = target.value.normalize().trim().toLowerCase();
      this.#offsets.clear();
    };
    return field("Find a name or a row's number", { type: "search", maxlength: 100, oninput });
  }

  #matching(entries) {
    const search = this.#search;
    const fits = ({ row, person = "", search_key = "" }) =>
      `${row}` === search || [person.toLowerCase(), search_key].some((it) => it.includes(search));
    return search ? entries.filter(fits) : entries;
  }

  /** `introduce` gets the entries that are shown, and describes what goes above them. */
  #section(title, entries, describe, introduce = () => null) {
    if (!entries.length) return null;
    const found = this.#matching(entries);
    const wanted = this.#offsets.get(title) ?? 0;
    const offset = wanted < found.length ? wanted : 0;
    const shown = found.slice(offset, offset + PAGE);
    const line = (entry) => h("li", { key: entry.row ?? entry.person }, describe(entry));
    const box = { key: `at ${offset}`, class: "list-rows name", tabindex: 0, "aria-label": title };
    return h(
      "section",
      { class: "stack tight" },
      h("h3", {}, title, " ", h("span", { class: "muted" }, count(entries.length))),
      introduce(shown),
      shown.length ? h("ul", box, shown.map(line)) : detail("None of these fits the search."),
      found.length > PAGE && this.#pager(title, offset, found.length),
    );
  }

  #pager(title, offset, total) {
    const turner = (text, to) => {
      const turn = () => {
        this.#offsets.set(title, to);
        redraw();
      };
      return button(text, turn, { about: title, off: to < 0 || to >= total });
    };
    const last = Math.min(offset + PAGE, total);
    return row(
      detail(`${count(offset + 1)} to ${count(last)} of ${count(total)}`),
      turner("Previous", offset - PAGE),
      turner("Next", offset + PAGE),
    );
  }
}

function endingChoice(list) {
  const endable = list.result.missing.filter(({ kept_because }) => !kept_because).length;
  if (!endable && !list.endMissing) return null;
  return tick(`This is the full list: end the membership of ${count(endable)} whom it lacks`, {
    checked: list.endMissing,
    onchange: ({ target }) => list.endThoseMissing(target.checked),
  });
}
