import { link } from "../address.js";
import { url } from "../api.js";
import { device, on } from "../device.js";
import { h } from "../dom.js";
import { moment, score } from "../format.js";
import { cardsAloneButton } from "../parts/cards-alone.js";
import { explanation, headline, mark, modePills, outcome } from "../parts/decisions.js";
import { floorCard } from "../parts/floor.js";
import { tracesCard } from "../parts/traces.js";
import { Resource } from "../resource.js";
import { card, detail, disc, empty, fact, heading, name, pill } from "../widgets.js";

const RECENT = 8;
// With any of these faults, a card cannot be judged or logged either.
const STOPPING_CARDS = ["gallery", "integrity", "log", "deciding"];

function banner(symbol, title, text, ...facts) {
  const words = [h("h2", { class: "name note" }, title), h("p", { class: "muted name" }, text)];
  return [symbol, h("div", { class: "headline" }, words), facts.length > 0 && h("dl", {}, facts)];
}

function whoGetsIn({ door, faults }) {
  if (STOPPING_CARDS.some((part) => part in faults))
    return "Members will be kept out until the fault is mended.";
  return door.cards_alone_until
    ? "No walk counts for now. Every member's card works without one."
    : "No walk opens the door for now. Cards that need no walk still work.";
}

function latest(event) {
  const { status, lost } = device;
  const trouble = disc("bad", "alert");
  if (lost) return banner(trouble, "No contact", "What the door is doing now is not known.");
  if (!status) return banner(disc("rejected", "live"), "Connecting…");
  if (!status.deciding) return banner(trouble, "Not deciding", whoGetsIn(status));
  if (status.enrolling) return banner(disc("rejected", "enrol"), "Enrolling", whoGetsIn(status));
  if (!event) return banner(disc("rejected", "live"), "Waiting for a walk", "Cross the plates.");
  return banner(
    mark(event),
    headline(event),
    explanation(event),
    event.decision && fact("Score", score(event.score)),
    event.decision && fact("Threshold", score(event.threshold)),
    fact("Door", outcome(event)),
    fact("Time", moment(event.time)),
  );
}

function entry(event) {
  const explained =
    event.door === "no_match" || event.kind === "alarm" || event.review === "corrected";
  const time = h("span", { class: "muted small" }, moment(event.time));
  const words = h(
    "div",
    {},
    h("div", { class: "row apart" }, h("div", { class: "note" }, name(headline(event))), time),
    h("div", { class: "note" }, detail(explained ? explanation(event) : outcome(event))),
  );
  return h("li", { key: event.id ?? event.time }, mark(event), words);
}

function modes(status) {
  const { two_factor, cards_alone_until } = status.door;
  return [
    status.source.simulated && pill("rejected", "Simulated walkers"),
    two_factor && !cards_alone_until && pill("match", "Card and gait"),
    modePills(status),
    cardsAloneButton(status),
  ];
}

export default function live(signal) {
  const log = new Resource(() => url("/events", { limit: RECENT }), { signal });
  let unlogged = []; // events that could not be logged, which only the stream reports
  const arrive = (event) => {
    unlogged = event.id ? [] : [event, ...unlogged].slice(0, RECENT);
    log.load();
  };
  on("event", arrive, signal);
  on("event_changed", () => log.load(), signal);

  return () => {
    const events = [...unlogged, ...(log.read()?.events ?? [])].slice(0, RECENT);
    const none = empty("No walks yet", "Decisions appear here as people cross.");
    const feed = () => (events.length ? h("ol", { class: "feed" }, events.map(entry)) : none);
    const more = h("a", { class: "small", href: link("events") }, "All events");
    return [
      heading(
        "Live",
        "What the plates feel, and what the door made of it.",
        device.status && modes(device.status),
      ),
      h("section", { class: "card hero", "aria-live": "polite" }, latest(events[0])),
      h(
        "div",
        { class: "columns" },
        h("div", { class: "stack" }, tracesCard(), floorCard()),
        card("Recent attempts", more, log.show(feed)),
      ),
    ];
  };
}
