// Builds elements. Text goes in as text, so that nothing but the server's own HTML is ever parsed.

/**
 * A key that starts with `on` is a listener, `value` and `checked` are properties, and any other is an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, unknown>} attributes or just the class
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  flat(children).forEach((child) => element.append(child));
  for (const [key, value] of Object.entries(typeof attributes === "string" ? { class: attributes } : attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), /** @type {EventListener} */ (value));
    else if (key === "value" || key === "checked") Object.assign(element, { [key]: value });
    else if (key.startsWith("aria-") ? value != null : value || value === 0) element.setAttribute(key, String(value));
  }
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, String(value)));
  element.append(...flat(children));
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
function flat(child) {
  if (Array.isArray(child)) return child.flatMap(flat);
  return child instanceof Node ? [child] : child || child === 0 ? [String(child)] : [];
}

/** @param {Element} element */
const nameOf = (element) => element.getAttribute("aria-label") ?? element.getAttribute("name") ?? element.textContent;

/**
 * Replaces an element's content. The focus, and what was being typed, move to the new control of the same name.
 * @param {Element} element @param {Child[]} children
 */
export function redraw(element, ...children) {
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const namesakes = () =>
    focused ? [...element.querySelectorAll(focused.tagName)].filter((it) => nameOf(it) === nameOf(focused)) : [];
  const at = focused ? namesakes().indexOf(focused) : -1;
  element.replaceChildren(...flat(children));
  const heir = namesakes()[at] ?? namesakes().at(-1);
  if (!(heir instanceof HTMLElement)) return;
  heir.focus({ preventScroll: true });
  if (focused instanceof HTMLElement && focused.dataset.typed && "value" in focused)
    Object.assign(heir, { value: focused.value });
}

const ICONS = {
  add: "M12 5v14M5 12h14",
  away: "M5 12h14",
  back: "M15 6l-6 6 6 6",
  box: "M4 8l8-4 8 4-8 4zM4 12l8 4 8-4M4 16l8 4 8-4",
  branch: "M7 4v16M7 14c0-5 10-1 10-7V4",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  compress: "M8 4l4 4 4-4M8 20l4-4 4 4M5 12h14",
  down: "M6 9l6 6 6-6",
  edit: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  folder: "M3 6h6l2 3h10v10H3z",
  menu: "M4 7h16M4 12h16M4 17h16",
  more: "M5 11v2M12 11v2M19 11v2",
  pin: "M9 4h6l-1 6 4 4H6l4-4zM12 14v7",
  play: "M8 5l11 7-11 7z",
  retry: "M19 12a7 7 0 1 1-2.5-5.4L19 9M19 4v5h-5",
  runs: "M4 4v16h16M8 15l4-5 3 3 5-6",
  send: "M12 19V5M6 11l6-6 6 6",
  settings: "M4 7h16M4 17h16M9 4v6M15 14v6",
  stop: "M7 7h10v10H7z",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  trash: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  undo: "M9 5L4 10l5 5M4 10h11a5 5 0 0 1 0 10h-3",
  up: "M6 15l6-6 6 6",
};
/** @typedef {keyof typeof ICONS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/**
 * It takes no second click until its action has ended.
 * @param {Child} label @param {(button: HTMLButtonElement) => unknown} action @param {Record<string, unknown>} [attributes]
 */
export function button(label, action, attributes = {}) {
  const onclick = async () => {
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    try {
      await action(element);
    } finally {
      element.ariaBusy = null;
    }
  };
  const element = h("button", { type: "button", ...attributes, onclick }, label);
  return element;
}

/** @param {Icon} name @param {string} label @param {(button: HTMLButtonElement) => unknown} action @param {Record<string, unknown>} [attributes] */
export const iconButton = (name, label, action, attributes = {}) =>
  button(icon(name), action, { class: "quiet square", "aria-label": label, title: label, ...attributes });

/** @param {string} html from the server's Markdown renderer, which lets nothing active through */
export const prose = (html) => Object.assign(h("div", "prose"), { innerHTML: html });

/** @param {string} title @param {Child} words @param {Child[]} actions */
export const empty = (title, words, ...actions) =>
  h("div", "empty", h("h2", {}, title), h("p", {}, words), h("div", "row", actions));

/** A text whose backticks mark code. @param {string} text */
export const withCode = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** The same as a sentence. A path at its start keeps its spelling. @param {string} text */
export const worded = (text) => withCode(text.replace(/^.(?!\S*[./\\]\w)/, (first) => first.toUpperCase()));

/** JSON without spaces, with a chance to break its line after each field. @param {string} text */
export const breakable = (text) => text.split(/(?<=,)(?=")/).map((part, at) => [at > 0 && at < 2000 && h("wbr"), part]);

/** @param {string} word @param {string} [tone] */
export const badge = (word, tone = word) => h("span", `badge ${tone}`, word);

/** @param {string[]} names @param {Child[][]} rows */
export function table(names, rows) {
  const line = (/** @type {"th" | "td"} */ tag, /** @type {Child[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  const body = rows.map((cells) => line("td", cells));
  return h("div", "sideways", h("table", {}, h("thead", {}, line("th", names)), h("tbody", {}, body)));
}

/** Lines, each with its label. @param {[label: string, line: Child][]} lines */
export const labelled = (lines) =>
  lines.length > 0 &&
  h(
    "dl",
    "labelled",
    lines.map(([label, line]) => [h("dt", "faint", label), h("dd", {}, line)]),
  );

/** The link in a page's bar that leads to the page above it. @param {string} href @param {string} label */
export const backLink = (href, label) =>
  h("a", { class: "button quiet square", href, "aria-label": label }, icon("back"));

/** The top of a page. @param {Child[]} children */
export const bar = (...children) =>
  h(
    "header",
    "bar",
    iconButton("menu", "Menu", () => document.body.classList.toggle("has-drawer"), {
      class: "quiet square drawer-button",
    }),
    children,
  );

/** What this browser keeps under a name. @param {string} name */
export const remembered = (name) => ({
  get: () => localStorage.getItem(name) ?? "",
  set: (/** @type {string} */ value) => (value ? localStorage.setItem(name, value) : localStorage.removeItem(name)),
});
