import { device } from "../device.js";
import { h } from "../dom.js";
import { count, duration, fullMoment, moment, plain, plural, sentence } from "../format.js";
import { cardsAloneButton } from "../parts/cards-alone.js";
import { modePills } from "../parts/decisions.js";
import { PARTS } from "../parts/notices.js";
import { card, detail, empty, facts, heading, pill, row } from "../widgets.js";

const READERS = { osdp: "OSDP", wiegand: "Wiegand", keyboard: "USB" };
const PLACES = { before_floor: "Before the floor", at_door: "At the door" };

const section = (title, badge, values) => card(title, badge, facts(values));
const state = (connected) => (connected ? "Connected" : "Disconnected");

function plates({ source, faults }) {
  const kind = source.simulated ? ", simulated" : "";
  const words = source.connected && faults.source ? "Faulty" : state(source.connected);
  return section("Plates", pill(words === "Connected" ? "match" : "bad", words), {
    Stream: source.rate_hz
      ? `${plural(source.plates.length, "plate")} at ${source.rate_hz} Hz${kind}`
      : "None yet",
    Samples: count(source.samples),
    "Lost samples": count(source.lost_samples),
    "Damaged frames": count(source.bad_frames),
    Reconnections: count(source.reconnects),
    Restarts: count(source.restarts),
  });
}

function lockouts({ locked_out_s, lockouts }) {
  const cards = lockouts - (locked_out_s > 0);
  const parts = [
    locked_out_s > 0 && `Gait alone, for ${duration(locked_out_s)}`,
    cards > 0 && plural(cards, "card"),
  ];
  return parts.filter(Boolean).join("; ") || "No";
}

function door(status) {
  const { door, stranger_percent } = status;
  const usually = door.two_factor ? "Card and gait" : "Gait alone";
  return section("Door", row(modePills(status)), {
    Name: door.name,
    "Opens on": door.cards_alone_until ? "Cards alone, for now" : usually,
    "Way to the door": door.direction ?? "Not set, so it stays shut",
    Relay: door.relay_pin === null ? "None" : `GPIO ${door.relay_pin}`,
    "Lock-out": lockouts(door),
    "Strangers named, as set": `At most ${stranger_percent}% of crossings`,
  });
}

function contactState({ open }) {
  if (open === null) return pill("bad", "Cannot be read");
  return open ? "Open" : "Closed";
}

function equipment({ door, equipment: { reader, panel, contact }, faults }) {
  const line = (part, connected, words) => {
    const working = connected && !faults[part];
    return [
      words,
      " ",
      pill(working ? "match" : "bad", connected && !working ? "Faulty" : state(connected)),
    ];
  };
  return section("Reader, panel and contact", null, {
    "Card reader": reader ? line("reader", reader.connected, READERS[reader.type]) : "None",
    "Where cards are shown": PLACES[door.reader_place] ?? "Not set",
    "Cards read": reader && count(reader.cards),
    "Bad reads": reader && count(reader.bad_reads),
    Panel: panel ? line("panel", panel.connected, "OSDP") : "None",
    "Sent to the panel": panel && count(panel.sent),
    "Door contact": contact ? contactState(contact) : "None",
  });
}

function machine({
  version,
  time,
  faults,
  uptime_s,
  disk_free_bytes,
  backup,
  retention_days,
  mqtt_connected,
}) {
  const noBackup = backup.scheduled ? "None yet" : "Not scheduled";
  return section("Device", h("span", { class: "muted small" }, `treadid ${version}`), {
    "Its clock": faults.clock ? [fullMoment(time), " ", pill("bad", "In doubt")] : moment(time),
    "Running for": duration(uptime_s),
    "Free space": `${(disk_free_bytes / 1e9).toFixed(1)} GB`,
    "Last backup": backup.last ? moment(backup.last) : noBackup,
    "Events kept for": plural(retention_days, "day"),
    MQTT: mqtt_connected === null ? "Off" : state(mqtt_connected),
  });
}

function dropped({ dropped }) {
  return section("Dropped since the start", null, {
    "Walks the door had no time for": count(dropped.door),
    "Events not logged": count(dropped.log),
    "MQTT claims ignored": count(dropped.claims),
    "MQTT events not sent": count(dropped.mqtt),
    "Messages to slow browsers": count(dropped.stream),
  });
}

/** Show faults in full, since the banners leave out the remedies that need a shell. */
function remedies({ faults }) {
  const cut = Object.entries(faults).filter(([, message]) => plain(message) !== sentence(message));
  const whole = ([part, message]) =>
    detail(`${PARTS[part] ?? part}: `, message.replaceAll("`", ""));
  const title = h("summary", {}, "For whoever looks after the device");
  return cut.length > 0 && h("details", { class: "card" }, title, cut.map(whole));
}

function overall({ status, lost }) {
  if (!status) return lost && pill("bad", "No contact");
  const faults = Object.keys(status.faults).length;
  return faults ? pill("bad", plural(faults, "fault")) : pill("match", "No faults");
}

function body({ status, lost }) {
  if (!status) {
    const unknown = empty("Nothing is known", "This page fills again when the device answers.");
    return h("div", { class: "card" }, lost ? unknown : empty("Connecting…"));
  }
  const sections = [plates, door, equipment, machine, dropped].map((describe) => describe(status));
  return [remedies(status), h("div", { class: "columns even" }, sections)];
}

export default function health() {
  return () => [
    heading(
      "Health",
      "How the device is doing, second by second.",
      overall(device),
      device.status && cardsAloneButton(device.status),
    ),
    body(device),
  ];
}
