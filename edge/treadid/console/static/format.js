// Numbers, times and messages, in the browser's locale and time zone.

import { h } from "./dom.js";

const DAY = { day: "numeric", month: "short", year: "numeric" };
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
const SPANS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
// Matches text that holds a command or one of its flags.
const FOR_THE_SHELL = /`|(^|\s)--\w|[Rr]un:|\btreadid (people|site|console|doctor|restore|run)\b/;

function times(parts) {
  const format = new Intl.DateTimeFormat(undefined, parts);
  return (iso) => h("time", { datetime: iso }, format.format(new Date(iso)));
}

export const clock = times(CLOCK);
const thisYear = times({ day: "numeric", month: "short", ...CLOCK });
export const fullMoment = times({ ...DAY, ...CLOCK });
export const moment = (iso) =>
  (new Date(iso).getFullYear() === new Date().getFullYear() ? thisYear : fullMoment)(iso);
export const day = times(DAY);
export const date = (yearMonthDay) => day(`${yearMonthDay}T00:00`);
export const count = (number) => number.toLocaleString();
export const score = (number) => (number == null ? "–" : number.toFixed(2));
export const plural = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;
export const passCount = (number) => plural(number, "pass", "passes");
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/[.?]?$/, (end) => end || ".");

/** Write a percentage, never rounding it to 0% or to 100%. */
export function percent(value) {
  if (value > 99 && value < 100) return `${Math.min(99.9, +value.toFixed(1))}%`;
  return `${value.toLocaleString(undefined, { maximumSignificantDigits: value < 100 ? 2 : 3 })}%`;
}

export function duration(seconds) {
  const [unit, size] = SPANS.find(([, size]) => seconds >= size) ?? SPANS.at(-1);
  return plural(Math.round(seconds / size), unit);
}

/**
 * Return a remedy up to its first clause that needs a shell, or false if nothing is left. An
 * operator can still do the first half of "Plug it in; `treadid doctor` lists the ports".
 */
function beforeTheShell(remedy) {
  const clauses = remedy.split(/(?=; |, or )/);
  const end = clauses.findIndex((clause) => FOR_THE_SHELL.test(clause));
  return end < 0 ? remedy : end > 0 && sentence(clauses.slice(0, end).join(""));
}

/**
 * Return a fault or a piece of advice without the remedies that need a shell. Do not use it on text
 * that holds a person's name, which it might cut or change.
 */
export function plain(message) {
  const [cause, ...remedies] = message.replace(/\[Errno \d+\] /g, "").split(/(?<=\.) /);
  const kept = remedies.map(beforeTheShell).filter(Boolean);
  return sentence([cause.replaceAll("`", ""), ...kept].join(" "));
}

/** Return the local date, as YYYY-MM-DD, some days after another. */
export function daysAfter(yearMonthDay, days) {
  return new Date(Date.parse(yearMonthDay) + days * 86400_000).toISOString().slice(0, 10);
}
