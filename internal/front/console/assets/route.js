// @ts-check
// The view lives in the URL's fragment, as #/PAGE?NAME=VALUE, where no server logs it.

/** @typedef {Record<string, string | string[] | undefined>} Params An empty value is left out. */

/** @param {Params} params @param {URLSearchParams} onto */
export function encode(params, onto = new URLSearchParams()) {
  for (const [name, values] of Object.entries(params)) {
    onto.delete(name);
    for (const value of [values].flat()) if (value) onto.append(name, value);
  }
  return onto.size ? `?${onto}` : "";
}

/** Returns the link to a page. @param {string} page @param {Params} params */
export const linkTo = (page, params = {}) => `#/${page}${encode(params)}`;

/** @type {Map<string, string>} */
const lastLinks = new Map();

/** Returns the link that was last remembered under a key, so that a tab opens as it was left. @param {string} key @param {string} otherwise */
export const lastLink = (key, otherwise) => lastLinks.get(key) ?? otherwise;

export const forgetLinks = () => lastLinks.clear();

/** One visit to a URL. */
export class View {
  /** @param {AbortSignal} signal Aborts when the visit ends. */
  constructor(signal) {
    const [, page = "", query] = /^#\/([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
    this.page = page;
    this.params = new URLSearchParams(query);
    this.signal = signal;
  }

  /** @param {string} name */
  get(name) {
    return this.params.get(name) ?? "";
  }

  /** Returns the link to this view with some changes. @param {Params} changes */
  link(changes) {
    return `#/${this.page}${encode(changes, new URLSearchParams(this.params))}`;
  }

  /** @param {Params} changes */
  go(changes) {
    visit(this.link(changes));
  }

  /** Has lastLink give this view, as it is now. @param {string} key */
  remember(key) {
    lastLinks.set(key, this.link({}));
  }

  /** Writes what was chosen by default into the URL, so that a copy of it shows the same. @param {Params} choices */
  pin(choices) {
    if (!this.signal.aborted) history.replaceState(null, "", `#/${this.page}${encode(choices, this.params)}`);
  }
}

/** Goes to a link, or reloads it if it is the present one. @param {string} link */
export function visit(link) {
  if (link !== location.hash) history.pushState(null, "", link);
  reload();
}

export function reload() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}
