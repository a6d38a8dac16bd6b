// What a page has read from the API, kept current for as long as the page is open.

import { get } from "./api.js";
import { h, redraw } from "./dom.js";
import { empty, notice, waiting } from "./widgets.js";

const POLL_MS = 2000;
// When the URL changes, the old data stays this long. Otherwise a list would flicker at each letter
// of a search.
const LINGER_MS = 200;
const polled = new Set();

export const staleNotice = (error) =>
  error && notice("unknown", `${error.message} What is shown may be out of date.`);

export class Resource {
  data = null;
  error = null;
  #wanted;
  #asked = null;
  #shown = null; // the address that `data` came from
  #loading = null;

  /**
   * `wanted` returns the URL to read, or nothing while there is none. It is read again every
   * `everyMs` until `signal` aborts, or only on request if `everyMs` is null.
   */
  constructor(wanted, { signal, everyMs = POLL_MS } = {}) {
    this.#wanted = wanted;
    // Even a resource that is read only on request is retried while the device does not answer.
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

  /** Return the data, if any has come. Start a new request if the wanted URL has changed. */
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
    if (this.#loading !== loading) return; // a newer request has begun
    Object.assign(this, { data, error });
    [this.#shown, this.#loading] = [address, null];
    redraw();
  }

  #clear() {
    [this.data, this.error, this.#shown] = [null, null, null];
    redraw();
  }

  /**
   * Describe the data, or say why there is none, so that a failure never looks like an empty list.
   */
  show(describe) {
    const data = this.read();
    if (data) return [staleNotice(this.error), describe(data)];
    if (!this.error) return waiting();
    const why = empty("Could not load this", this.error.message);
    return h("div", { class: "card", role: "status" }, why);
  }
}

/** Read every polled resource again, as is needed after a change. */
export const refresh = () => Promise.all([...polled].map((each) => each.load()));

addEventListener("visibilitychange", () => document.hidden || refresh());
