// @ts-check
// Picks round ticks for values and times.
import { binaryUnits, brief } from "../format.js";
import { clock, day, hour, minute, second } from "../times.js";

/** @typedef {{at: number, label: string}} Tick */

/**
 * Returns about five ticks, of which the outer two enclose low and high.
 * @param {number} low
 * @param {number} high
 * @param {boolean} inBytes
 * @returns {Tick[]}
 */
export function valueTicks(low, high, inBytes) {
  const size = Math.max(-low, high);
  if (high - low <= Math.max(size * 1e-13, 1e-300)) {
    const margin = size > 1e-290 ? size / 20 : 1;
    [low, high] = [low === 0 ? 0 : low - margin, high + margin];
  }
  const [base, suffixes] = inBytes ? [1024, binaryUnits.map((name) => ` ${name}`)] : [1000, ["", "k", "M", "G", "T", "P", "E"]];
  const power = size < (inBytes ? base : 10_000) ? 0 : Math.floor(Math.log(size) / Math.log(base));
  const unit = power < suffixes.length ? base ** power : 1;
  const rough = (high / 5 - low / 5) / unit;
  const decade = Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((n) => n * 10 ** decade).find((n) => n >= rough) ?? rough;
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  /** @param {number} n */
  const label = (n) => (power >= suffixes.length || decimals > 12 ? Number(n.toPrecision(14)).toExponential() : n.toFixed(decimals) + suffixes[power]);
  // 1,234,570 is easier to read than 1.234570M.
  const inFull = !inBytes && power > 0 && decimals > 3;
  const first = Math.floor(low / unit / step), last = Math.ceil(high / unit / step);
  const { MAX_VALUE } = Number;
  return Array.from({ length: last - first + 1 }, (_, i) => {
    const at = Math.max(-MAX_VALUE, Math.min((first + i) * step * unit, MAX_VALUE));
    return { at, label: at === 0 ? "0" : inFull ? brief(at, 15) : label(at / unit) };
  });
}

const fixedSteps = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
  ...[1, 2, 7, 14].map((n) => n * day),
];

/** Returns the shortest round step that is at least rough. @param {number} rough */
export const roundStep = (rough) => fixedSteps.find((step) => step >= rough) ?? Math.ceil(rough / day) * day;

/**
 * Returns up to about most ticks, at round times of the local calendar.
 * @param {number} from
 * @param {number} to
 * @param {number} most
 * @returns {Tick[]}
 */
export function timeTicks(from, to, most) {
  const rough = (to - from) / most, step = roundStep(rough), date = new Date(from);
  /** @type {() => void} */
  let advance;
  /** @type {() => string} */
  let label = () => date.toLocaleDateString("en", { month: "short", day: "numeric" });
  date.setHours(0, 0, 0, 0);
  if (step > 14 * day) {
    const months = [1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200].find((n) => n * 31 * day >= rough) ?? 12_000;
    date.setFullYear(date.getFullYear() - (date.getFullYear() % Math.ceil(months / 12)), 0, 1);
    advance = () => date.setMonth(date.getMonth() + months);
    label = () => (date.getMonth() ? date.toLocaleDateString("en", { month: "short" }) : String(date.getFullYear()));
  } else if (step >= day) {
    advance = () => date.setDate(date.getDate() + step / day);
  } else {
    const dayLabel = label;
    if (step < hour) date.setTime(from - ((from - +date) % step));
    // Hours go by the wall clock, which daylight saving moves.
    advance = () => (step > hour ? date.setHours((Math.floor((date.getHours() * hour) / step) + 1) * (step / hour)) : date.setTime(+date + step));
    label = () => (clock(+date) === "00:00:00" ? dayLabel() : clock(+date).slice(0, step >= minute ? 5 : undefined));
  }
  const ticks = [];
  for (; +date <= to; advance()) if (+date >= from) ticks.push({ at: +date, label: label() });
  return ticks;
}
