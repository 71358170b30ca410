// @ts-check
// Builds elements. A string always becomes a text node, never markup.

/**
 * @typedef {Node | string | false | null | undefined} Child
 * @typedef {Child | Child[]} Content
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes
 */

/** @param {Content[]} content */
const nodesOf = (content) => /** @type {(Node | string)[]} */ (content.flat().filter(Boolean));

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function is the listener of the event of that name.
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export const h = (tag, attributes = {}, ...content) => fill(document.createElement(tag), attributes, content);

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export const svg = (tag, attributes = {}, ...content) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

/** Returns an element of index.html. @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Replaces an element's content. If the keyboard was in it, it moves to what now has
 * the same id, or else to the element.
 * @param {HTMLElement} parent
 * @param {Content[]} content
 */
export function replace(parent, ...content) {
  const focused = document.activeElement;
  const held = parent.contains(focused);
  parent.replaceChildren(...nodesOf(content));
  if (held && focused) (document.getElementById(focused.id) ?? parent).focus({ preventScroll: true });
}
