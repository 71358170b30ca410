// @ts-check
// A chart of lines over time, with its readout and legend.
import { h, replace, svg } from "../dom.js";
import { stamp } from "../times.js";
import { table } from "../ui/table.js";
import { literal } from "../ui/text.js";
import { followCursor, keyHelp } from "./cursor.js";
import { nearest } from "./line.js";
import { colourOf, plot } from "./plot.js";

/** @import {Line} from "./line.js" */
/** @import {Frame} from "./plot.js" */

/**
 * @typedef {object} Chart
 * @property {string} id
 * @property {string} title
 * @property {Line[]} lines
 * @property {number} from
 * @property {number} to
 * @property {number} step The width of a bucket, or 0 for points.
 * @property {(value: number) => string} format
 * @property {(from: number, to: number) => void} zoom
 * @property {boolean} [fromZero]
 * @property {boolean} [inBytes]
 * @property {string} [measure] What a value is, such as "average". It makes the chart tall, with figures in the legend.
 */

const mostInReadout = 12;

/** @param {Chart} chart @param {Line} line */
const swatch = (chart, line) => h("i", { class: `swatch ${colourOf(chart, line)}` });

/** @param {Chart} chart */
export function timeChart(chart) {
  const canvas = svg("svg", { "aria-hidden": "true" }), marks = svg("g");
  const readout = h("div", { class: "readout", role: "status" });
  const area = h("div", { id: chart.id, class: `plot ${chart.measure ? "tall" : ""}`, tabindex: 0, role: "application", "aria-label": `${chart.title}. ${keyHelp}` }, canvas, readout);
  let shown = chart.lines;
  /** @type {number[]} */
  let times = [];
  /** @type {Frame | undefined} */
  let frame;

  const draw = () => {
    if (!area.clientWidth) return;
    const drawn = plot(chart, shown, area.clientWidth, area.clientHeight);
    frame = drawn.frame;
    times = [...new Set(shown.flatMap((line) => line.times))].sort((a, b) => a - b);
    canvas.replaceChildren(drawn.drawing, marks);
    mark();
  };

  /** @param {number} [at] @param {number} [anchor] */
  const mark = (at, anchor) => {
    marks.replaceChildren();
    readout.replaceChildren();
    if (at === undefined || !frame || times.length === 0) return;
    const { x, y, top, bottom } = frame, moment = times[nearest(times, at)];
    // Series that are sampled a moment apart are read together.
    const readings = shown.map((line) => ({ line, i: nearest(line.times, moment) }))
      .filter(({ line, i }) => i >= 0 && (chart.step ? line.times[i] === moment : Math.abs(x(line.times[i]) - x(moment)) < 2))
      .map(({ line, i }) => ({ line, value: line.values[i], at: line.times[i] }))
      .sort((a, b) => b.value - a.value);
    if (anchor !== undefined) marks.append(svg("rect", { class: "span", x: x(Math.min(at, anchor)), width: Math.abs(x(at) - x(anchor)), y: top, height: bottom - top }));
    marks.append(svg("line", { class: "crosshair", x1: x(moment), x2: x(moment), y1: top, y2: bottom }),
      ...readings.filter(({ value }) => Number.isFinite(value)).map((r) => svg("circle", { class: colourOf(chart, r.line), cx: x(r.at), cy: y(r.value), r: 3.5 })));
    replace(readout, h("time", {}, stamp(moment)),
      readings.slice(0, mostInReadout).map(({ line, value, at }) =>
        h("p", {}, swatch(chart, line), literal(line.label), at !== moment && h("time", {}, stamp(at)), h("b", {}, chart.format(value)))),
      readings.length > mostInReadout && h("small", {}, `and ${readings.length - mostInReadout} more`));
    const beside = x(moment) > area.clientWidth / 2 ? x(moment) - readout.offsetWidth - 12 : x(moment) + 12;
    readout.style.left = `${Math.max(0, Math.min(beside, area.clientWidth - readout.offsetWidth))}px`;
  };

  followCursor(area, { from: chart.from, to: chart.to, times: () => times, timeAt: (x) => frame?.timeAt(x) ?? chart.from, mark, zoom: chart.zoom });
  new ResizeObserver(draw).observe(area);
  return h("div", { class: "chart" }, area, legend(chart, (lines) => {
    shown = lines;
    draw();
  }));
}

/** Pressing names shows only their lines. @param {Chart} chart @param {(lines: Line[]) => void} show */
function legend(chart, show) {
  const toggles = chart.lines.map((line) => h("button", { type: "button", title: line.name, "aria-pressed": "false" }, swatch(chart, line), literal(line.label)));
  for (const toggle of toggles) {
    toggle.addEventListener("click", () => {
      toggle.ariaPressed = String(toggle.ariaPressed !== "true");
      const picked = chart.lines.filter((_, i) => toggles[i].ariaPressed === "true");
      show(picked.length ? picked : chart.lines);
    });
  }
  if (!chart.measure) return h("div", { class: "legend brief" }, toggles);
  /** @param {Line} line @param {(a: number, b: number) => number} pick */
  const extreme = ({ values }, pick) => chart.format(values.reduce((a, b) => (Number.isNaN(a) ? b : Number.isNaN(b) ? a : pick(a, b)), NaN));
  return h("div", { class: "legend" }, table(chart.lines, [
    ["Series", ({ detail }, i) => [toggles[i], detail && h("small", {}, literal(detail))], "wide"],
    [`Lowest ${chart.measure}`, (line) => extreme(line, Math.min), "number"],
    [`Highest ${chart.measure}`, (line) => extreme(line, Math.max), "number"],
    [`Latest ${chart.measure}`, (line) => chart.format(line.values.at(-1) ?? NaN), "number"],
  ]));
}
