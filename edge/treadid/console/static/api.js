// Requests to the HTTP API. A failure is an Error whose message an operator can read.

import { plain, sentence } from "./format.js";

const ROOT = "/api/v1";
const READ_MS = 10_000;
const WRITE_MS = 60_000;
const SILENT = "The device does not answer.";
const UNSURE = `${SILENT} Check whether this was done before you try again.`;
// Words for the operator, where the API's own message is meant for a programmer.
const WORDS = {
  bad_request: "The device cannot use that. Check what was typed, or the address.",
  too_large: "That is too large for the device to take.",
};

/** Return a query string without the empty parameters. */
export function query(parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const url = (path, parameters) => ROOT + path + query(parameters);

async function refusal(response) {
  const unexplained = { error: "The device failed to do that. Its log says why." };
  const { code, error } = await response.json().catch(() => unexplained);
  if (response.status === 401) location.replace(`/login?ended${location.hash}`);
  // Only a fault (5xx) has its shell commands cut out. A refusal may hold a name, which must not
  // change.
  const words = WORDS[code] ?? (response.status >= 500 ? plain(error) : sentence(error));
  return Object.assign(new Error(words), { code });
}

async function request(address, options, silence, read) {
  const unanswered = () => Promise.reject(new Error(silence));
  const response = await fetch(address, options).catch(unanswered);
  if (!response.ok) throw await refusal(response);
  return response.status === 204 ? null : read(response).catch(unanswered);
}

const asJson = (response) => response.json();

export function get(address) {
  return request(address, { signal: AbortSignal.timeout(READ_MS) }, SILENT, asJson);
}

/** Change something. With the `version` of the row as shown, a row changed since is refused. */
export function send(method, path, { body, parameters, version, patienceMs = WRITE_MS } = {}) {
  const file = body instanceof ArrayBuffer;
  const options = {
    method,
    headers: {
      ...(body && { "Content-Type": file ? "application/octet-stream" : "application/json" }),
      ...(version && { "If-Match": `"${version}"` }),
    },
    body: file ? body : JSON.stringify(body),
    signal: AbortSignal.timeout(patienceMs),
  };
  return request(url(path, parameters), options, UNSURE, asJson);
}

/**
 * Save a file once all of it has come, and return its name. With a plain link, a failure would
 * replace the console with an error page. `progress` is called with the number of bytes so far.
 */
export async function download(path, parameters, progress = () => {}) {
  const stalled = new AbortController();
  const watch = () => setTimeout(() => stalled.abort(), READ_MS);
  let [watchdog, bytes] = [watch(), 0];
  const transform = (chunk, onward) => {
    clearTimeout(watchdog);
    watchdog = watch();
    progress((bytes += chunk.length));
    onward.enqueue(chunk);
  };
  return request(url(path, parameters), { signal: stalled.signal }, SILENT, async (response) => {
    const [, name] = response.headers.get("Content-Disposition").split('"');
    const watched = new Response(response.body.pipeThrough(new TransformStream({ transform })));
    const href = URL.createObjectURL(await watched.blob());
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
    return name;
  });
}
