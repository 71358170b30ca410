// @ts-check
// Spells numbers. The notation is English everywhere, as in the server's messages.

/** @param {number} n @param {number} digits */
const significant = (n, digits) => n.toLocaleString("en", { maximumSignificantDigits: digits });

/** @param {number} n */
export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: 0 });

/** @param {number} n @param {string} one @param {string} many */
export const quantity = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** Has all that it takes to tell a float64 from its neighbours. @param {number} n */
export const exact = (n) => (Object.is(n, -0) ? "-0" : String(n).replace("Infinity", "Inf"));

/** Shortens a fraction, but drops no digit before the point. @param {number} n @param {number} digits */
export function brief(n, digits = 6) {
  const size = Math.abs(n);
  if (!Number.isFinite(n) || size >= 1e15) return exact(n);
  if (size > 0 && size < 1e-5) return n.toExponential(digits - 1);
  return size >= 10 ** digits ? count(n) : significant(n, digits);
}

/**
 * Returns a way to spell some values that keeps their hundredths, and as many digits as tell them apart.
 * It stops at 14, past which sums of floats differ by rounding alone.
 * @param {number[]} values
 */
export function distinct(values) {
  /** @param {number} n @param {number} digits */
  const digitsOf = (n, digits) => Math.max(digits, Math.min(Math.floor(Math.log10(Math.abs(n) || 1)) + 3, 17));
  /** @param {number} digits */
  const spellings = (digits) => new Set(values.map((n) => n.toPrecision(digitsOf(n, digits)))).size;
  const most = spellings(14), enough = [6, 7, 8, 9, 10, 11, 12, 13].find((digits) => spellings(digits) >= most) ?? 14;
  return (/** @type {number} */ n) => brief(n, digitsOf(n, enough));
}

/** @param {number} n @param {number} base @param {string[]} units */
function scaled(n, base, units) {
  let power = 0;
  while (Math.abs(n) >= base ** (power + 1) && power < units.length - 1) power++;
  return `${brief(n / base ** power, 3)} ${units[power]}`;
}

export const binaryUnits = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** Is in the units of Redis and the watcher. @param {number} n */
export const bytes = (n) => scaled(Math.round(n), 1024, binaryUnits);

/** Is in the units of prices, and so of the planner. @param {number} n */
export const decimalBytes = (n) => scaled(n, 1000, ["B", "kB", "MB", "GB", "TB", "PB", "EB"]);

/** @param {number} n */
export const money = (n) => (n >= 100 ? count(n) : n > 0 && n < 0.01 ? "< 0.01" : n.toFixed(2));

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
