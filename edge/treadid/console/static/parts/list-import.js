// The state of one import: the file's bytes, the operator's choices, and the last dry run's result.

import { send } from "../api.js";
import { redraw } from "../dom.js";

const MAX_BYTES = 4 * 2 ** 20;
const PATIENCE_MS = 10 * 60_000; // a long list takes minutes on a small device
// The ticked rows are sent in the URL, and most proxies limit a URL to 8 kB.
const MAX_ACCEPT_LENGTH = 6000;
const TOO_MANY_TICKS =
  "Too many scattered rows are ticked for one import. " +
  "Untick some, and import the list again for those.";

/** Write row numbers as the API takes them: "4 7-9". */
function ranges(rows) {
  const runs = [];
  for (const row of [...rows].sort((a, b) => a - b)) {
    if (runs.at(-1)?.last === row - 1) runs.at(-1).last = row;
    else runs.push({ first: row, last: row });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}-${last}`)).join(" ");
}

let filesChosen = 0;

export class ListImport {
  number = ++filesChosen;
  /** The fields that the operator gave to headings. The device works out the others. */
  columns = new Map();
  /** The held rows that are ticked, by number. A dry run no longer lists them as held. */
  accepted = new Map();
  endMissing = false;
  /** The last dry run that succeeded. It stays in view while the next is under way. */
  result = null;
  error = null;
  isChecking = false;
  #bytes;

  /** The file is read once, so a later change to it cannot slip in after the dry run. */
  constructor(file) {
    this.filename = file.name;
    this.#bytes =
      file.size > MAX_BYTES
        ? Promise.reject(new Error("That file is over 4 MiB. Split the list."))
        : file.arrayBuffer();
    this.check();
  }

  /** Whether the dry run is up to date, and importing would change something. */
  get isReady() {
    if (this.isChecking || this.error) return false;
    return this.result.changed.length + this.result.ended > 0;
  }

  get heldRows() {
    const waiting = this.result.held.filter(({ row }) => !this.accepted.has(row));
    return [...waiting, ...this.accepted.values()].sort((a, b) => a.row - b.row);
  }

  /** Say which field a column holds. With an empty field, the device goes by the heading. */
  readColumn(heading, field) {
    if (field) this.columns.set(heading, field);
    else this.columns.delete(heading);
    // The rows now mean something else, so what the operator accepted of them is withdrawn.
    this.accepted.clear();
    this.endMissing = false;
    this.check();
  }

  accept(heldRows, isAccepted) {
    for (const held of heldRows) {
      if (isAccepted) this.accepted.set(held.row, held);
      else this.accepted.delete(held.row);
    }
    this.check();
  }

  endThoseMissing(isWanted) {
    this.endMissing = isWanted;
    this.check();
  }

  /** Repeat the dry run until it matches the current choices. Only one runs at a time. */
  async check() {
    redraw();
    if (this.isChecking) return;
    this.isChecking = true;
    let asked;
    do {
      asked = JSON.stringify(this.#choices());
      try {
        [this.result, this.error] = [await this.#upload(true), null];
      } catch (error) {
        this.error = error;
      }
    } while (asked !== JSON.stringify(this.#choices()));
    this.isChecking = false;
    redraw();
  }

  carryOut() {
    return this.#upload(false);
  }

  #choices() {
    return {
      columns: this.columns.size > 0 && JSON.stringify(Object.fromEntries(this.columns)),
      accept: ranges(this.accepted.keys()),
      end_missing: this.endMissing,
    };
  }

  async #upload(dry_run) {
    const parameters = { filename: this.filename, dry_run, ...this.#choices() };
    if (parameters.accept.length > MAX_ACCEPT_LENGTH) throw new Error(TOO_MANY_TICKS);
    const body = await this.#bytes;
    return send("POST", "/people/import", { body, parameters, patienceMs: PATIENCE_MS });
  }
}
