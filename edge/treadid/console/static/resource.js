// What a page has read from the API, kept current for as long as the page is open.

import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { empty, notice, waiting } from "./widgets.js";

const POLL_MS = 2000;
// Rows that vanished at each letter of a search would flicker, so they stay for this long.
const LINGER_MS = 200;
const polled = new Set();

export class Resource {
  data = null;
  error = null;
  #wanted;
  #asked = null;
  #shown = null; // the address that `data` came from
  #loading = null;

  /** `wanted` returns the URL to follow, or nothing while there is none. `everyMs` may be null. */
  constructor(wanted, { signal, everyMs = POLL_MS } = {}) {
    this.#wanted = wanted;
    // One that is read only on request still tries again while the device does not answer.
    const due = () => everyMs || (this.error && !this.error.code);
    const poll = () => due() && !document.hidden && !this.#loading && this.load();
    const timer = setInterval(poll, everyMs ?? POLL_MS);
    if (everyMs) polled.add(this);
    signal?.addEventListener("abort", () => {
      clearInterval(timer);
      polled.delete(this);
    });
  }

  /** False while the data is still that of an earlier address. */
  get isCurrent() {
    return this.#shown === this.#asked;
  }

  /** Return the data, if any has come, having asked anew if the wanted address has changed. */
  read() {
    if ((this.#wanted() || null) !== this.#asked) this.load();
    return this.#asked && this.data;
  }

  async load() {
    const address = (this.#asked = this.#wanted() || null);
    const loading = (this.#loading = address && get(address));
    if (!this.isCurrent) setTimeout(() => this.isCurrent || this.#clear(), LINGER_MS);
    const [data, error] = await Promise.resolve(loading).then(
      (data) => [data, null],
      (error) => [address === this.#shown && !error.code ? this.data : null, error],
    );
    if (this.#loading !== loading) return; // overtaken
    Object.assign(this, { data, error });
    [this.#shown, this.#loading] = [address, null];
    redraw();
  }

  #clear() {
    [this.data, this.error, this.#shown] = [null, null, null];
    redraw();
  }

  /** Describe the data, or why there is none. A failure never passes for an empty answer. */
  show(describe) {
    const data = this.read();
    const stale = this.error && `${this.error.message} What is shown may be out of date.`;
    if (data) return [stale && notice("unknown", stale), describe(data)];
    if (!this.error) return waiting();
    const why = empty("Could not load this", this.error.message);
    return h("div", { class: "card", role: "status" }, why);
  }
}

/** Read again all that is polled, as after a change. */
export const refresh = () => Promise.all([...polled].map((each) => each.load()));

addEventListener("visibilitychange", () => document.hidden || refresh());
