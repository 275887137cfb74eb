// Labelled controls, and those that save a setting as it is changed.

import { h } from "./dom.mjs";
import { saveWhenLeft } from "./drafts.mjs";
import { toast } from "./overlay.mjs";
import { offeredModels, saveSetting, setting } from "./server.mjs";
import { modelLabel } from "./words.mjs";

const SHORT_LIST = 10;

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export function field(label, control, hint) {
  control.ariaLabel = label;
  control.addEventListener("input", () => (control.dataset.typed = "yes"));
  control.addEventListener("change", () => delete control.dataset.typed);
  const words = h("span", {}, label, hint && h("small", {}, hint));
  return h(
    "label",
    `field ${control.matches("[type=checkbox]") ? "switch" : control.matches("textarea") ? "tall" : ""}`,
    words,
    control,
  );
}

/** @param {string} name @param {unknown} [value] @param {Record<string, unknown>} [attributes] */
export const input = (name, value = "", attributes = {}) =>
  h("input", { name, value: value ?? "", autocomplete: "off", ...attributes });

/** @param {string} name @param {string} [value] @param {Record<string, unknown>} [attributes] */
export const area = (name, value = "", attributes = {}) => h("textarea", { name, rows: 4, ...attributes }, value);

/** @param {string} name @param {Choice[]} choices @param {unknown} [value] @param {Record<string, unknown>} [attributes] */
export const select = (name, choices, value, attributes = {}) =>
  h(
    "select",
    { name, ...attributes },
    choices.map(([own, label]) => h("option", { value: own, selected: own === value }, label)),
  );

/** @param {string[]} words @returns {Choice[]} */
export const plainly = (words) => words.map((word) => [word, word]);

/** @template {HTMLElement} Control @param {Control} control @param {(control: Control) => unknown} act */
export const onChange = (control, act) => (control.addEventListener("change", () => act(control)), control);

/** @param {Child} label @param {boolean} checked @param {(checked: boolean) => unknown} change @param {boolean} [disabled] */
export const tick = (label, checked, change, disabled) =>
  h(
    "label",
    "tick",
    onChange(h("input", { type: "checkbox", checked, disabled }), (box) => change(box.checked)),
    h("span", {}, label),
  );

/** @param {string} title @param {Child} words @param {Child[]} content */
export const section = (title, words, ...content) =>
  h("section", { class: "section", "aria-label": title }, h("h2", {}, title), words && h("p", "faint", words), content);

/** @param {string} path @param {unknown} value */
const save = (path, value) => saveSetting(path.split("."), value, true);

/** @param {string} path @param {string} label @param {Child} [hint] */
export const switchSetting = (path, label, hint) =>
  field(
    label,
    onChange(h("input", { type: "checkbox", checked: setting(path) }), (box) => save(path, box.checked)),
    hint,
  );

/**
 * A number that is saved when it is within its limits. Only one with a placeholder may be left empty.
 * @param {string} label @param {unknown} value @param {Record<string, unknown>} limits @param {(value: number | null) => unknown} store
 */
export const numberInput = (label, value, limits, store) =>
  onChange(input(label, value, { type: "number", required: !limits.placeholder, ...limits }), (box) => {
    if (box.checkValidity()) return store(box.value ? Number(box.value) : null);
    const kind = limits.step ? "a number" : "a whole number";
    const range = limits.max === undefined ? `of at least ${limits.min}` : `from ${limits.min} to ${limits.max}`;
    toast(`“${label}” is not saved: it has to be ${kind} ${range}.`, { isError: true });
  });

/** @param {string} path @param {string} label @param {Record<string, unknown>} limits @param {Child} [hint] */
export const numberSetting = (path, label, limits, hint) =>
  field(
    label,
    numberInput(label, setting(path), limits, (value) => save(path, value)),
    hint,
  );

/** @param {string} path @param {string} label @param {Child} [hint] */
export const longTextSetting = (path, label, hint) =>
  field(
    label,
    saveWhenLeft(area(path, String(setting(path))), path, (text) => save(path, text)),
    hint,
  );

/** @param {string} path @param {string} label @param {HTMLInputElement | HTMLSelectElement} control @param {Child} [hint] */
export function textSetting(path, label, control, hint) {
  control.value = String(setting(path));
  return field(
    label,
    onChange(control, () => save(path, control.value)),
    hint,
  );
}

/** @param {ModelName[]} chosen which stay in the list though they are no longer on offer */
export const modelsWith = (chosen) => [
  ...new Map([...offeredModels(), ...chosen].map((name) => [modelLabel(name), name])).values(),
];

/** @param {string} path @param {string} label @param {string} unset @param {Child} [hint] */
export function modelSetting(path, label, unset, hint) {
  const chosen = /** @type {ModelName | null} */ (setting(path));
  const all = modelsWith(chosen ? [chosen] : []);
  const control = select(path, [["", unset], ...plainly(all.map(modelLabel))], chosen && modelLabel(chosen));
  return field(
    label,
    onChange(control, () => save(path, all[control.selectedIndex - 1] ?? null)),
    hint,
  );
}

/** Ticks for several models, which keep the order in which they were chosen. @param {ModelName[]} chosen @param {(chosen: ModelName[]) => unknown} change */
export function modelTicks(chosen, change) {
  const toggle = (/** @type {ModelName} */ name) => (/** @type {boolean} */ isOn) =>
    change((chosen = [...chosen.filter((it) => modelLabel(it) !== modelLabel(name)), ...(isOn ? [name] : [])]));
  return modelsWith(chosen).map((name) =>
    tick(modelLabel(name), chosen.map(modelLabel).includes(modelLabel(name)), toggle(name)),
  );
}

/** A field that hides the ticks which do not match it. A short list gets none. @param {HTMLElement[]} ticks */
export function filterFor(ticks) {
  const hideOthers = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const it of ticks) it.hidden = !words.every((word) => it.textContent.toLowerCase().includes(word));
  };
  /** @type {HTMLInputElement} */
  const box = h("input", {
    type: "search",
    placeholder: "Filter the models",
    "aria-label": "Filter the models",
    oninput: hideOthers,
  });
  return ticks.length > SHORT_LIST && box;
}

/** A key as the server masks it, without the tag that it knows it by. @param {string} mask */
export const masked = (mask) => h("code", {}, mask.split(" #")[0]);

/** Says what was removed from a setting, and offers to put it back. @param {string} what @param {() => unknown} restore */
export const offerUndo = (what, restore) => toast(`${what} was removed.`, { action: ["Undo", restore] });
