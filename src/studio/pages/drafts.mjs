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

/**
 * What an open dialog holds.
 * @template T @param {string} name
 * @returns {{ get: () => T | null, set: (typed: T) => void, clear: () => void }}
 */
function openDialog(name) {
  const draft = remembered(name);
  return {
    get: () => JSON.parse(draft.get() || "null"),
    set: (typed) => draft.set(JSON.stringify(typed)),
    clear: () => draft.set(""),
  };
}

/**
 * The edit of a message whose dialog is open.
 * @type {(thread: number) => ReturnType<typeof openDialog<{ node: number, text: string }>>}
 */
export const openEdit = (thread) => openDialog(`edit ${thread}`);

/**
 * The summary whose dialog is open, with the nodes that it is to stand for.
 * @type {(thread: number) => ReturnType<typeof openDialog<{ nodes: number[], summary: Summary }>>}
 */
export const openSummary = (thread) => openDialog(`summary ${thread}`);
