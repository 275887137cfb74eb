// Keeps what is being typed in this browser, so that a reload loses none of it.

import { remembered } from "./dom.mjs";

/**
 * Saves a text area when it is left. What was typed and not yet saved before a reload comes back, and is saved then.
 * @param {HTMLTextAreaElement} control @param {string} name @param {(text: string) => Promise<unknown>} save
 */
export function saveWhenLeft(control, name, save) {
  const draft = remembered(`typed ${name}`);
  let isUnsaved = false;
  const store = async () => {
    isUnsaved = false;
    const text = control.value;
    await save(text);
    if (draft.get() === text) draft.set("");
  };
  control.addEventListener("input", () => {
    isUnsaved = true;
    draft.set(control.value);
  });
  // Also where the text is as it was before, which makes no `change` event.
  control.addEventListener("blur", () => isUnsaved && store());
  if (draft.get()) {
    control.value = draft.get();
    store();
  }
  return control;
}

/** The next message. @param {number} thread */
export const messageDraft = (thread) => remembered(`draft ${thread}`);

/** The edit of a message whose dialog is open. @param {number} thread */
export function openEdit(thread) {
  const draft = remembered(`edit ${thread}`);
  return {
    /** @returns {{ node: number, text: string } | null} */
    get: () => JSON.parse(draft.get() || "null"),
    set: (/** @type {number} */ node, /** @type {string} */ text) => draft.set(JSON.stringify({ node, text })),
    clear: () => draft.set(""),
  };
}

/** The summary whose dialog is open, with the nodes that it is to stand for. @param {number} thread */
export function openSummary(thread) {
  const draft = remembered(`summary ${thread}`);
  return {
    /** @returns {{ nodes: number[], summary: Summary } | null} */
    get: () => JSON.parse(draft.get() || "null"),
    set: (/** @type {number[]} */ nodes, /** @type {Summary} */ summary) =>
      draft.set(JSON.stringify({ nodes, summary })),
    clear: () => draft.set(""),
  };
}
