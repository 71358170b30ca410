// @ts-check
// Keeps what was typed and not yet sent, while pages are rebuilt. It lasts until the tab is reloaded.

/** @type {Map<string, {given: string, control: HTMLInputElement | HTMLSelectElement}>} */
const drafts = new Map();

/** @param {HTMLInputElement | HTMLSelectElement} control */
const stateOf = (control) => (control instanceof HTMLInputElement && control.type === "checkbox" ? String(control.checked) : control.value);

/**
 * Gives a new control what the reader left in the last one with the same scope and id. If the
 * page now gives it another value than it gave that one, as after Back, the page's value wins.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} scope Such as the page and the list.
 * @param {Control} control
 */
export function kept(scope, control) {
  const key = `${scope}#${control.id}`, given = stateOf(control), last = drafts.get(key);
  drafts.set(key, { given, control });
  if (last?.given !== given) return control;
  if (control instanceof HTMLInputElement && last.control instanceof HTMLInputElement) {
    control.checked = last.control.checked;
    control.files = last.control.files;
  }
  if (control.type !== "file") control.value = last.control.value;
  return control;
}

export const forgetDrafts = () => drafts.clear();
