// The device's state, as its stream reports it. If the stream falls silent, that state is dropped.

import { get, url } from "./api.js";
import { redraw } from "./dom.js";

const SILENCE_MS = 4000; // the device sends its status every second
const RETRY_MS = 2000;

/** `status` and `enrolment` are null until they come, and while `lost`. */
export const device = { status: null, enrolment: null, lost: false };

const stream = new EventTarget();

/** Call `handle` with each message of a type until `signal` aborts. */
export function on(type, handle, signal) {
  stream.addEventListener(type, (event) => handle(event.detail), { signal });
}

function learn(news) {
  Object.assign(device, news);
  redraw();
}

on("status", (status) => {
  if (device.lost) stream.dispatchEvent(new CustomEvent("missed")); // so that pages catch up
  learn({ status, lost: false });
});
on("enrolment", (enrolment) => learn({ enrolment }));

export function connect() {
  const scheme = location.protocol.replace("http", "ws");
  const socket = new WebSocket(`${scheme}//${location.host}${url("/stream", { traces: true })}`);
  // A hung service leaves its socket open, so only a timer can tell.
  let watchdog = setTimeout(giveUp, SILENCE_MS);

  function giveUp() {
    clearTimeout(watchdog);
    socket.onmessage = socket.onclose = null;
    socket.close();
    learn({ status: null, enrolment: null, lost: true });
    get(url("/session")).catch(() => {}); // this leads to the login page if the session has ended
    setTimeout(connect, RETRY_MS);
  }

  socket.onclose = giveUp;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENCE_MS);
    const message = JSON.parse(data);
    stream.dispatchEvent(new CustomEvent(message.type, { detail: message }));
  };
}
