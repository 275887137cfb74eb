// What lies over a page: toasts, dialogs and menus.

import { button, h, iconButton, redraw, worded } from "./dom.mjs";

const DISCARD = "Press Escape again to discard your text.";
const toasts = h("div", { class: "toasts", role: "status", popover: "manual" });

/** @param {string} message @param {{ isError?: boolean, action?: [string, () => unknown] }} [options] */
export function toast(message, { isError, action } = {}) {
  const act = action && button(action[0], () => (note.remove(), action[1]()));
  /** @type {HTMLElement} */
  const note = h(
    "div",
    `toast ${isError ? "bad" : ""}`,
    h("span", {}, worded(message)),
    act,
    iconButton("close", "Dismiss", () => note.remove()),
  );
  document.body.append(toasts);
  // An older offer, such as to undo, would now act on something else.
  const older = [...toasts.children].filter((other) => !action || other.querySelectorAll("button").length < 2);
  redraw(toasts, older.slice(-2), note);
  // Shown anew, it lies over any dialog that has opened since.
  toasts.showPopover();
  setTimeout(() => note.remove(), isError || action ? 10_000 : 4000);
}

/**
 * A form over the page. A failed `submit` leaves it open, with the reason.
 * @param {string} title @param {Child} content
 * @param {{ verb?: string, isGrave?: boolean, isWide?: boolean, submit?: (values: Record<string, string>) => unknown }} [options]
 */
export function dialog(title, content, { verb = "Save", isGrave, isWide, submit } = {}) {
  const problem = h("p", { class: "problem", role: "alert" });
  const confirm = submit && h("button", { class: isGrave ? "danger" : "primary" }, verb);
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (!confirm || confirm.ariaBusy) return;
    confirm.ariaBusy = "true";
    try {
      await submit(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])));
      element.close();
    } catch (error) {
      redraw(problem, worded(/** @type {Error} */ (error).message));
    }
    confirm.ariaBusy = null;
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit();
  const cancel = button(submit ? "Cancel" : "Close", () => element.close());
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { onsubmit, onkeydown },
    h("h2", {}, title),
    h("div", "fields", content),
    problem,
    h("footer", "row", cancel, confirm),
  );
  /** @type {HTMLDialogElement} */
  const element = h("dialog", { class: isWide && "wide", "aria-label": title, onclose: () => element.remove() }, form);
  element.addEventListener("cancel", (event) => {
    const isEdited = [...form.querySelectorAll("textarea")].some((text) => text.dataset.touched);
    if (!isEdited || problem.textContent === DISCARD) return;
    event.preventDefault();
    problem.textContent = DISCARD;
  });
  form.addEventListener("input", ({ target }) => target instanceof HTMLElement && (target.dataset.touched = "yes"));
  document.body.append(element);
  element.showModal();
  return element;
}

/**
 * A panel beside a button, which Escape or a click elsewhere closes.
 * @param {HTMLElement} anchor @param {Child} content
 */
export function popup(anchor, content) {
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const [step, all] = [{ ArrowDown: 1, ArrowUp: -1 }[event.key], controls()];
    if (!step) return;
    event.preventDefault();
    all.at((all.findIndex((it) => it === document.activeElement) + step) % all.length)?.focus();
  };
  const ontoggle = (/** @type {ToggleEvent} */ event) => event.newState === "closed" && panel.remove();
  /** @type {HTMLElement} */
  const panel = h("div", { class: "popup", popover: "auto", onkeydown, ontoggle }, content);
  const controls = () => /** @type {HTMLElement[]} */ ([...panel.querySelectorAll("button, input:enabled, a")]);
  document.body.append(panel);
  anchor.focus();
  panel.showPopover();
  const { left, top, bottom } = anchor.getBoundingClientRect();
  panel.style.left = `${Math.max(8, Math.min(left, innerWidth - panel.offsetWidth - 8))}px`;
  panel.style.top = `${bottom + panel.offsetHeight + 12 < innerHeight ? bottom + 4 : Math.max(8, top - panel.offsetHeight - 4)}px`;
  controls()[0]?.focus();
  return panel;
}

/** @param {HTMLElement} anchor @param {(false | null | undefined | [label: Child, action: () => unknown])[]} items */
export function menu(anchor, items) {
  const entry = (/** @type {[Child, () => unknown]} */ [label, action]) =>
    button(label, () => (panel.hidePopover(), action()), { class: "quiet" });
  const panel = popup(
    anchor,
    items.map((item) => item && entry(item)),
  );
}
