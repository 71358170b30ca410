// @ts-check
// Forms and their fields. A control's id lets the keyboard stay on it when the page is rebuilt.
import { h } from "../dom.js";
import { linkTo, visit } from "../route.js";

/** @import {Attributes, Content} from "../dom.js" */
/** @import {View} from "../route.js" */
/** @typedef {string | [value: string, label: string]} Option */

/** @param {string} id @param {string} value @param {Attributes} attributes */
export const input = (id, value, attributes = {}) =>
  h("input", { id, value, type: "text", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

/**
 * A value that is not among the options, as from an edited URL, joins them.
 * @param {string} id
 * @param {string} value
 * @param {Option[]} options
 * @param {(value: string) => void} [changed]
 */
export function select(id, value, options, changed) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  if (!pairs.some(([known]) => known === value)) pairs.push([value, value]);
  const element = h("select", { id }, pairs.map(([known, label]) => h("option", { value: known, selected: known === value }, label)));
  element.addEventListener("change", () => changed?.(element.value));
  return element;
}

/**
 * Says which parameter of the API a control gives, so that an error about that marks it.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} name
 * @param {Control} control
 */
export const gives = (name, control) => Object.assign(control, { name });

/** @param {string} label @param {HTMLElement} control @param {string} layout A class, such as grow. */
export const field = (label, control, layout = "") => h("label", { class: `field ${layout}` }, h("span", {}, label), control);

/** @param {string} id @param {boolean} checked */
export const checkbox = (id, checked = false) => h("input", { id, type: "checkbox", checked });

/** @param {string} label @param {HTMLInputElement} box */
export const checkField = (label, box) => h("label", { class: "check" }, box, h("span", {}, label));

/** @param {string} label @param {() => void} click @param {Attributes} attributes */
export const button = (label, click, attributes = {}) => h("button", { type: "button", click, ...attributes }, label);

/** @param {string} id @param {string} label @param {string} look */
export const submitButton = (id, label, look = "primary") => h("button", { id, type: "submit", class: look }, label);

/** @param {string} layout @param {() => void} submit @param {Content[]} content */
export function form(layout, submit, ...content) {
  const element = h("form", { class: layout }, ...content);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  return element;
}

/** @param {string} label @param {string} current @param {[value: string, label: string][]} options @param {(value: string) => string} link */
export const tabs = (label, current, options, link) =>
  h("nav", { class: "tabs", "aria-label": label },
    options.map(([value, text]) => h("a", { id: `tab-${value}`, href: link(value), "aria-current": value === current && "page" }, text)));

/** @param {string} title @param {Content[]} beside */
export const pageHead = (title, ...beside) => h("div", { class: "page-head" }, h("h1", {}, title), ...beside);

/** @param {string} title @param {Content} aside @param {Content[]} content */
export const card = (title, aside, ...content) => h("section", { class: "card" }, h("header", {}, h("h2", {}, title), aside), ...content);

/**
 * Chooses the store, list or graph that a page shows: the URL's, or else the default, or else the first.
 * @param {View} view
 * @param {string} param
 * @param {string[]} names
 * @param {string[]} options The names, and any that can be chosen before they exist.
 */
export function picker(view, param, names, options = names) {
  const name = view.get(param) || (names.includes("default") ? "default" : (names[0] ?? "default"));
  view.pin({ [param]: name });
  const control = select(param, name, options, (chosen) => visit(linkTo(view.page, { [param]: chosen })));
  return { name, control: field(param, control, "inline") };
}
