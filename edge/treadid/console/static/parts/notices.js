// The banners that stay in view above every page.

import { button } from "../actions.js";
import { link } from "../address.js";
import { send, url } from "../api.js";
import { device, on } from "../device.js";
import { ask, confirm } from "../dialog.js";
import { h } from "../dom.js";
import { duration, fullMoment, moment, plain } from "../format.js";
import { Resource } from "../resource.js";
import { mayChange } from "../session.js";
import { facts, name, notice } from "../widgets.js";
import { cardsAloneNotice } from "./cards-alone.js";
import { endedByOperator } from "./enrolment-walks.js";

// What each part of the device is called when it has a fault.
export const PARTS = {
  source: "Plates",
  deciding: "Not deciding",
  gallery: "Gallery",
  integrity: "Gallery check",
  log: "Event log",
  retention: "Log clean-up",
  reader: "Card reader",
  panel: "Panel",
  contact: "Door contact",
  mqtt: "MQTT",
  backup: "Backup",
  site: "Site",
  console: "Console",
  clock: "Clock",
};
const LOST = "No contact with the device. It may have stopped, so the door's state is not known.";
const ENROLMENT_SEEN = "enrolment whose end was seen";

// The status does not read the gallery, so names and dates are fetched separately when needed.
const lockouts = new Resource(() => device.status?.door.lockouts > 0 && url("/lockouts"));
const restore = new Resource(() => device.status?.door.trial && url("/restore"));

export const awaitsRestore = () => restore.read()?.unconfirmed;

const action = (text, work) => mayChange() && button(text, work, { style: "" });

function confirmClock() {
  const text =
    "End dates then go by this time, and events that are too old by it are deleted. " +
    "If it is wrong, cancel and have the device's clock set.";
  ask({
    title: "Is the device's clock right?",
    content: () => [
      facts({ "It says": device.status ? fullMoment(device.status.time) : "No contact" }),
      h("p", {}, text),
    ],
    verb: "Confirm",
    danger: true,
    ready: () => Boolean(device.status),
    submit: () => send("PUT", "/clock"),
  });
}

function fault([part, message]) {
  const remedy = part === "clock" && action("The clock is right", confirmClock);
  return notice("bad", `${PARTS[part] ?? part}: ${plain(message)}`, remedy);
}

function lockout({ id, person, remaining_s }) {
  const left = duration(60 * Math.ceil(remaining_s / 60));
  const text =
    id === "gait"
      ? `After repeated unknown walkers, gait alone will not open the door for ${left}.`
      : [
          "The card of ",
          name(person ?? "someone forgotten"),
          ` is locked out for ${left}, after walks that did not fit.`,
        ];
  return h(
    "div",
    { key: id },
    notice(
      "unknown",
      text,
      action("End now", () => send("DELETE", `/lockouts/${id}`)),
    ),
  );
}

function unconfirmedRestore({ backup_made_at }) {
  const backup = backup_made_at ? ["a backup of ", moment(backup_made_at)] : "a backup";
  const check = h("a", { href: link("people") }, "Check People");
  const question =
    "Anyone who was forgotten, barred or suspended after the backup was made may be back. " +
    "Confirm once you have put that right. The door then opens as its settings say.";
  const accept = () =>
    confirm("Confirm the restore?", question, "Confirm", () => send("DELETE", "/restore"));
  const text = [
    "This gallery was restored from ",
    backup,
    ", so the door stays in trial mode. ",
    check,
    ", then confirm.",
  ];
  return notice("unknown", text, action("Confirm restore", accept));
}

function openEnrolment({ person, started_by }) {
  const text = [
    name(started_by),
    " is enrolling ",
    name(person),
    ". Until that ends, no walk opens the door.",
  ];
  return notice("unknown", text, h("a", { class: "button", href: link("enrol") }, "Show it"));
}

/** Say why an enrolment ended by itself. If an operator ended it, only the Enrol page says so. */
function endedEnrolment({ id, ended, notice: text }) {
  const which = `${id} ${ended}`;
  if (!text || endedByOperator({ ended })) return null;
  if (sessionStorage.getItem(ENROLMENT_SEEN) === which) return null;
  const dismiss = () => sessionStorage.setItem(ENROLMENT_SEEN, which);
  return notice("unknown", plain(text), button("Dismiss", dismiss, { style: "" }));
}

on("enrolment", ({ active }) => active && sessionStorage.removeItem(ENROLMENT_SEEN));

/** Keep whatever takes focus from scrolling under the banners. */
function reserveRoom(banners) {
  document.documentElement.style.scrollPaddingTop = `${banners.offsetHeight}px`;
  banners.tabIndex = banners.scrollHeight > banners.clientHeight ? 0 : -1;
}

export function notices(page) {
  return h(
    "div",
    { id: "notices", role: "status", ondrawn: reserveRoom },
    device.lost && notice("bad", LOST),
    device.status && cardsAloneNotice(device.status),
    Object.entries(device.status?.faults ?? {}).map(fault),
    lockouts.read()?.lockouts.map(lockout),
    awaitsRestore() && unconfirmedRestore(restore.data),
    device.enrolment?.active && page !== "enrol" && openEnrolment(device.enrolment),
    device.enrolment && endedEnrolment(device.enrolment),
  );
}
