// @ts-check
// Draws a chart's axes and lines at one size.
import { svg } from "../dom.js";
import { timeTicks, valueTicks } from "./axes.js";
import { boundsOf, runsOf } from "./line.js";

/** @import {Chart} from "./chart.js" */
/** @import {Line} from "./line.js" */

/**
 * @typedef {object} Frame Where times and values lie, in pixels.
 * @property {number} top
 * @property {number} bottom
 * @property {(at: number) => number} x
 * @property {(value: number) => number} y
 * @property {(x: number) => number} timeAt
 */

const colours = 8, characterWidth = 6.7;

/** Returns the class that colours a line. @param {Chart} chart @param {Line} line */
export const colourOf = (chart, line) => `colour-${chart.lines.indexOf(line) % colours}`;

/**
 * @param {Chart} chart
 * @param {Line[]} lines Those of the chart's that are shown.
 * @param {number} width
 * @param {number} height
 */
export function plot(chart, lines, width, height) {
  const { from, to } = chart;
  const { low, high } = boundsOf(lines.flatMap((line) => line.values).concat(chart.fromZero ? [0] : [])) ?? { low: 0, high: 1 };
  const levels = valueTicks(low, high, !!chart.inBytes);
  const floor = levels[0].at, ceiling = levels[levels.length - 1].at;
  const left = 12 + characterWidth * Math.max(...levels.map(({ label }) => label.length)), right = width - 6, top = 10, bottom = height - 24;
  /** @param {number} share */
  const within = (share) => Math.max(0, Math.min(share, 1));
  /** @type {Frame} */
  const frame = {
    top, bottom,
    x: (at) => left + within((at - from) / (to - from)) * (right - left),
    // Halves keep the widest range of floats from overflowing.
    y: (value) => bottom - ((value / 2 - floor / 2) / (ceiling / 2 - floor / 2)) * (bottom - top),
    timeAt: (x) => from + within((x - left) / (right - left)) * (to - from),
  };

  const valueAxis = levels.flatMap(({ at, label }) => {
    const y = Math.round(frame.y(at)) + 0.5;
    return [svg("line", { class: "rule", x1: left, x2: right, y1: y, y2: y }), svg("text", { class: "level", x: left - 8, y: y + 4 }, label)];
  });
  const timeAxis = timeTicks(from, to, Math.max(2, (right - left) / (to - from < 600_000 ? 90 : 64))).flatMap(({ at, label }) => {
    const x = Math.round(frame.x(at)) + 0.5;
    const fits = x + (label.length * characterWidth) / 2 <= width;
    return [svg("line", { class: "tick", x1: x, x2: x, y1: bottom, y2: bottom + 5 }), fits && svg("text", { class: "moment", x, y: height - 5 }, label)];
  });
  const paths = lines.flatMap((line) => {
    const runs = runsOf(line, chart.step).map((run) => run.map((i) => `${frame.x(line.times[i]).toFixed(1)},${frame.y(line.values[i]).toFixed(1)}`));
    const dots = line.times.length * 16 < width ? runs.flat() : runs.filter((run) => run.length === 1).flat();
    return [
      svg("path", { class: `line ${colourOf(chart, line)}`, d: runs.map((run) => `M${run.join("L")}`).join("") }),
      svg("path", { class: `dots ${colourOf(chart, line)}`, d: dots.map((dot) => `M${dot}h0`).join("") }),
    ];
  });
  return { frame, drawing: svg("g", {}, valueAxis, timeAxis, paths) };
}
