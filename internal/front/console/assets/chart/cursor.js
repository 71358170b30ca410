// @ts-check
// Turns the pointer and the keyboard into a time to read, and a span to zoom to.
import { nearest } from "./line.js";

/**
 * @typedef {object} Subject
 * @property {number} from
 * @property {number} to
 * @property {() => number[]} times Those that have a point, in order.
 * @property {(x: number) => number} timeAt
 * @property {(at?: number, anchor?: number) => void} mark Shows the cursor, and any span from anchor to it.
 * @property {(from: number, to: number) => void} zoom
 */

export const keyHelp = "Left and right arrows read values. Shift and arrows select a span, and Enter zooms to it. Plus and minus zoom in and out.";

// A shorter drag is a click.
const leastDrag = 8;

/** Returns a span so many times as long, around a time. @param {{from: number, to: number}} span @param {number} factor @param {number} around */
export const scaled = ({ from, to }, factor, around = (from + to) / 2) =>
  /** @type {[number, number]} */ ([around - (around - from) * factor, around + (to - around) * factor]);

/** @param {HTMLElement} element @param {Subject} subject */
export function followCursor(element, subject) {
  /** @type {number | undefined} */
  let at;
  /** @type {number | undefined} */
  let anchor;
  let pressedAt = 0;
  /** @param {number} [to] @param {number} [from] */
  const move = (to, from) => subject.mark((at = to), (anchor = from));
  const zoomToSpan = () => {
    if (at !== undefined && anchor !== undefined && at !== anchor) subject.zoom(Math.min(at, anchor), Math.max(at, anchor));
  };
  /** @param {PointerEvent} event */
  const timeOf = (event) => subject.timeAt(event.clientX - element.getBoundingClientRect().left);

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pressedAt = event.clientX;
    move(timeOf(event), timeOf(event));
  });
  element.addEventListener("pointermove", (event) => move(timeOf(event), event.buttons ? anchor : undefined));
  element.addEventListener("pointerup", (event) => {
    if (Math.abs(event.clientX - pressedAt) >= leastDrag) zoomToSpan();
    move(at);
  });
  // A finger leaves as soon as it lifts, and its reading should stay.
  element.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && move());
  element.addEventListener("pointercancel", () => move());
  element.addEventListener("blur", () => move());

  element.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const times = subject.times(), last = times.length - 1, leap = Math.ceil(times.length / 10);
    const here = at === undefined ? undefined : nearest(times, at);
    /** @type {Record<string, number>} */
    const targets = { ArrowLeft: (here ?? last + 1) - 1, ArrowRight: (here ?? -1) + 1, PageUp: (here ?? last) - leap, PageDown: (here ?? 0) + leap, Home: 0, End: last };
    if (event.key in targets) move(times[Math.max(0, Math.min(targets[event.key], last))], event.shiftKey ? (anchor ?? at) : undefined);
    else if (event.key === "Enter") zoomToSpan();
    else if (event.key === "+" || event.key === "=") subject.zoom(...scaled(subject, 0.5, at));
    else if (event.key === "-") subject.zoom(...scaled(subject, 2));
    else if (event.key === "Escape") move();
    else return;
    event.preventDefault();
  });
}
