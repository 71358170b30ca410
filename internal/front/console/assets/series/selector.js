// @ts-check
// Reads and writes selectors, such as temp{room="A1"}.

/** @typedef {{name: string, matchers: string[]}} Selector Each matcher is as written. */

const quoted = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\x60[^\x60]*\x60`;
const matcher = new RegExp(`(?:${quoted}|[^,}"'\`])+`, "g");

/** Splits a selector into its parts. The server is the judge of whether it is valid. @param {string} text @returns {Selector} */
export function parseSelector(text) {
  const [, name = "", inside = ""] = /^([^{]*)\{?(.*)$/s.exec(text) ?? [];
  const parts = (inside.match(matcher) ?? []).map((part) => part.trim()).filter(Boolean);
  const quotedName = parts.find((part) => new RegExp(`^(?:${quoted})$`).test(part));
  return { name: quotedName ?? name.trim(), matchers: parts.filter((part) => part !== quotedName) };
}

/** The result starts with a letter, _, : or {, so no spreadsheet takes it for a formula. @param {Selector} selector */
export function formatSelector({ name, matchers }) {
  if (/^["'`]/.test(name)) return `{${[name, ...matchers].join(",")}}`;
  return matchers.length || !name ? `${name}{${matchers.join(",")}}` : name;
}

// PromQL takes these for numbers or operators.
const reserved = /^(inf|nan|on|ignoring|group_left|group_right|bool|atan2)$/i;

/** @param {string} name */
export const spellName = (name) => (/^([a-zA-Z_:][\w:]*)?$/.test(name) && !reserved.test(name) ? name : JSON.stringify(name));

/** Returns the selector of all series with a name. @param {string} name */
export const named = (name) => formatSelector({ name: spellName(name), matchers: [] });

/** Reports whether each series has a name of its own, as the keys of the TS commands do. @param {{name: string}[]} all */
export const namesDiffer = (all) => new Set(all.map(({ name }) => name).filter(Boolean)).size === all.length;

/** @param {string} label @param {string} value */
export const equals = (label, value) => `${/^[a-zA-Z_]\w*$/.test(label) ? label : JSON.stringify(label)}=${JSON.stringify(value)}`;

/**
 * Names each series in full, and by only what tells it from the others.
 * @param {{name: string, labels: Record<string, string>}[]} all
 */
export function nameAll(all) {
  const oneName = all.every(({ name }) => name === all[0].name), byName = namesDiffer(all);
  return all.map(({ name, labels }) => {
    const pairs = Object.entries(labels);
    const full = formatSelector({ name: spellName(name), matchers: pairs.map(([label, value]) => equals(label, value)) });
    if (byName) return { name: full, label: name, detail: pairs.map((pair) => pair.join("=")).join(" ") };
    const own = pairs.filter(([label, value]) => all.some((other) => other.labels[label] !== value)).map((pair) => pair.join("="));
    return { name: full, label: (oneName ? own : [name, ...own]).join(" ").trimStart() || full };
  });
}
