// @ts-check
// Reads and spells times, which are Unix milliseconds, in the browser's zone.

export const second = 1000, minute = 60 * second, hour = 60 * minute, day = 24 * hour;

/** @type {Record<string, number>} */
const units = { y: 366 * day, mo: 31 * day, w: 7 * day, d: day, h: hour, m: minute, s: second, ms: 1 };

const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zone = !browserZone || browserZone === "Etc/Unknown" ? "UTC" : browserZone;

/** Reads such as 90s or 1h30m, and gives NaN for anything else. @param {string} text */
export function parseDuration(text) {
  const terms = [...text.matchAll(/(\d+(?:\.\d+)?)(ms|mo|[ywdhms])/gy)];
  const whole = text !== "" && terms.map(([term]) => term).join("") === text;
  return whole ? terms.reduce((sum, [, n, unit]) => sum + Number(n) * units[unit], 0) : NaN;
}

/** Spells a whole number of milliseconds exactly. @param {number} ms */
export function duration(ms) {
  const unit = ["d", "h", "m", "s"].find((name) => ms % units[name] === 0) ?? "ms";
  return `${ms / units[unit]}${unit}`;
}

/** Moves a time by a duration, whose whole months and years go by the calendar. @param {number} at @param {number} sign @param {string} text */
function shifted(at, sign, text) {
  let months = 0, rest = parseDuration(text);
  for (const [, whole, unit] of text.matchAll(/(\d+)(?:\.\d+)?(mo|y)/g)) {
    months += sign * Number(whole) * (unit === "y" ? 12 : 1);
    rest -= Number(whole) * units[unit];
  }
  const date = new Date(at), month = date.getMonth() + months;
  const lastDay = new Date(date.getFullYear(), month + 1, 0).getDate();
  return (months ? date.setMonth(month, Math.min(date.getDate(), lastDay)) : at) + sign * rest;
}

/** Reads now, now-1h, or a date with or without a time and an offset. @param {string} text @param {number} now */
export function parseTime(text, now) {
  const relative = /^now(?:([+-])(.+))?$/.exec(text);
  const [, date, time = "00:00", offset = ""] = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  // Date.parse would take February 30 for a day in March.
  const real = new Date(date).toJSON()?.startsWith(date);
  const at = relative ? shifted(now, relative[1] === "-" ? -1 : 1, relative[2] ?? "0s") : Date.parse(real ? `${date}T${time}${offset}` : "");
  if (Number.isNaN(at)) throw new RangeError(`“${text}” is not a time. Write it as now-6h, 2026-03-29 or 2026-03-29 14:30.`);
  return at;
}

/** Reads the end of a range. A date means its last millisecond, however long that day is. @param {string} text @param {number} now */
export function parseEnd(text, now) {
  const at = parseTime(text, now);
  return /^\d{4}-\d\d-\d\d$/.test(text) ? new Date(at).setHours(24, 0, 0, 0) - 1 : at;
}

/** @param {number} at */
export const iso = (at) => new Date(at).toISOString().replace(".000Z", "Z");

/** @param {number} n @param {number} width */
const padded = (n, width = 2) => String(n).padStart(width, "0");

/** Spells a time of day as 14:30:05, with milliseconds if it has any. @param {number} at */
export function clock(at) {
  const d = new Date(at);
  return [d.getHours(), d.getMinutes(), d.getSeconds()].map((n) => padded(n)).join(":") + (d.getMilliseconds() ? `.${padded(d.getMilliseconds(), 3)}` : "");
}

/** Spells a time as 2026-03-29 14:30:05. Where the clocks go back, the second time that is spelled alike has its offset too. @param {number} at */
export function stamp(at) {
  const d = new Date(at), date = `${padded(d.getFullYear(), 4)}-${padded(d.getMonth() + 1)}-${padded(d.getDate())}`;
  const west = d.getTimezoneOffset(), offset = `${west > 0 ? "-" : "+"}${padded(Math.floor(Math.abs(west) / 60))}:${padded(Math.abs(west) % 60)}`;
  return `${date} ${clock(at)}${Date.parse(`${date}T${clock(at)}`) < +d ? offset : ""}`;
}

/** Spells a time as "5 min ago" or "in 3 days". @param {number} at */
export function fromNow(at) {
  const span = Math.abs(at - Date.now());
  if (span < minute) return at > Date.now() + 5 * second ? "in under a minute" : "just now";
  const text = span < 2 * hour ? `${Math.round(span / minute)} min` : span < 2 * day ? `${Math.round(span / hour)} hours` : `${Math.round(span / day)} days`;
  return at > Date.now() ? `in ${text}` : `${text} ago`;
}
