// @ts-check
// Ties an error to the fields that it is about. The server's messages call a parameter ?NAME,
// and the control that gives it has that name.
import { h } from "../dom.js";

/** A fault in what was typed, found without asking the server. */
export class FieldError extends RangeError {
  /** @param {string} parameter @param {string} message @param {number} [position] Counts characters from 0. */
  constructor(parameter, message, position) {
    super(message);
    this.parameter = parameter;
    this.position = position;
  }
}

// What is in double quotes is the user's own text. The notes in an import's report call a parameter by its flag.
const mention = /"(?:[^"\\]|\\.)*"|(?<=^|[ (])(?:\?|--|the field )([a-z][a-z_-]*[a-z])(?:=true)?/g;

/** @param {HTMLInputElement} control */
const labelOf = (control) => (control.ariaLabel ?? control.labels?.[0]?.querySelector("span")?.textContent ?? control.name).split(":")[0];

/** A message which, for as long as it is on the page, marks its field, and calls parameters by their labels. */
class FieldMessage extends HTMLElement {
  text = "";
  parameter = "";
  marks = true;
  /** @type {number | undefined} */
  position;
  /** @type {HTMLInputElement | undefined} */
  #marked;

  connectedCallback() {
    const controls = [...((this.closest("dialog, main") ?? document).querySelectorAll("input, select"))].map((control) => /** @type {HTMLInputElement} */ (control));
    const named = (/** @type {string} */ name) => controls.find((control) => name && control.name === name);
    let blamed = named(this.parameter);
    this.textContent = this.text.replace(mention, (whole, name) => {
      const control = named(name);
      blamed ??= control;
      return control ? `“${labelOf(control)}”` : whole.startsWith("?") ? `“${name}”` : whole;
    });
    if (!blamed || !this.marks) return;
    this.#marked = blamed;
    blamed.ariaInvalid = "true";
    blamed.ariaDescribedByElements = [this];
    blamed.addEventListener("input", () => this.disconnectedCallback(), { once: true });
    // The place is in what the page asked, and the box may hold a later draft.
    if (this.position !== undefined) this.append(pointer(blamed.defaultValue, this.position));
  }

  disconnectedCallback() {
    if (this.#marked?.ariaDescribedByElements?.some((other) => other !== this)) return;
    this.#marked?.removeAttribute("aria-invalid");
  }
}
customElements.define("field-message", FieldMessage);

/** Repeats an expression with one place marked. @param {string} expression @param {number} position */
function pointer(expression, position) {
  const characters = [...expression];
  return h("code", {}, characters.slice(0, position).join(""), h("mark", {}, characters[position] ?? " "), characters.slice(position + 1).join(""));
}

/** @param {string} text @param {{parameter?: string, position?: number}} place */
export const fieldMessage = (text, { parameter = "", position }) => Object.assign(new FieldMessage(), { text, parameter, position });

/** Calls parameters by their labels, and marks none. @param {string} text */
export const fieldRemark = (text) => Object.assign(new FieldMessage(), { text, marks: false });

/** Returns a catch that lays bad input, if the server names no parameter, on this one. @param {string} parameter */
export const blame = (parameter) => (/** @type {import("../api.js").ApiError} */ error) => {
  if (error.status === 400) error.parameter ??= parameter;
  throw error;
};
