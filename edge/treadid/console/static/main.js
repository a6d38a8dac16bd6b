// Starts the console and shows the page that the address names.

import { button, toastArea } from "./actions.js";
import { address, arrive, link, onArrival, restorePlace } from "./address.js";
import { send } from "./api.js";
import { connect, device } from "./device.js";
import { openDialog } from "./dialog.js";
import { h, mount, redraw } from "./dom.js";
import { capital } from "./format.js";
import audit from "./pages/audit.js";
import doors from "./pages/doors.js";
import enrol from "./pages/enrol.js";
import events from "./pages/events.js";
import health from "./pages/health.js";
import live from "./pages/live.js";
import operators from "./pages/operators.js";
import people from "./pages/people.js";
import person from "./pages/person.js";
import rates from "./pages/rates.js";
import { notices } from "./parts/notices.js";
import { loadSession, mayChange, operator } from "./session.js";
import { icon } from "./widgets.js";

// A page takes a signal, which aborts when it is left, and returns the function that describes it.
const EVERYDAY = { live, enrol, people, events, rates, doors, health };
const ADMINISTRATION = { audit, operators };
const PAGES = { ...EVERYDAY, ...ADMINISTRATION, person };

let page;

function enter(place) {
  const key = Object.hasOwn(PAGES, address().page) ? address().page : "live";
  page?.leaving.abort();
  const leaving = new AbortController();
  const isFirst = !page;
  page = { key, leaving, place, view: PAGES[key](leaving.signal) };
  document.title = `${capital(key)} · treadid`;
  redraw();
  if (!isFirst) queueMicrotask(() => document.querySelector("h1").focus({ preventScroll: true }));
}

/** Restore the scroll position once the rows have come. Until then the page is too short for it. */
function takePlace(content) {
  if (!page.place || content.querySelector(".waiting")) return;
  const { place } = page;
  page.place = null;
  queueMicrotask(() => restorePlace(place));
}

function navigation(label, pages) {
  const current = page.key === "person" ? "people" : page.key;
  const entry = (key) =>
    h(
      "a",
      { href: link(key), "aria-current": key === current && "page" },
      icon(key),
      h("span", {}, capital(key)),
    );
  return h(
    "nav",
    { "aria-label": label, class: label.toLowerCase() },
    Object.keys(pages).map(entry),
  );
}

async function logOut() {
  await send("DELETE", "/session");
  sessionStorage.clear();
  location.replace("/login");
}

function sideBar() {
  const door = h("span", { id: "door-name" }, device.status?.door.name);
  const brand = [
    h("img", { src: "/static/logo.svg", alt: "" }),
    h("div", {}, h("strong", {}, "treadid"), door),
  ];
  const who = h("span", { class: "muted small" }, operator(), !mayChange() && " (viewer)");
  return h(
    "header",
    { class: "side" },
    h("div", { class: "brand" }, brand),
    navigation("Pages", EVERYDAY),
    mayChange() && navigation("Administration", ADMINISTRATION),
    h(
      "div",
      { class: "account" },
      operator() && who,
      button([icon("exit"), h("span", {}, "Log out")], logOut),
    ),
  );
}

function shell() {
  const content = h(
    "div",
    { key: address().entry, id: "page", class: "stack", ondrawn: takePlace },
    page.view(),
  );
  return [sideBar(), h("main", {}, notices(page.key), content, toastArea()), openDialog()];
}

connect();
await loadSession();
onArrival(enter);
arrive();
mount(shell);
