// Offers to erase what memory has taken from something that is being deleted or edited.

import { h } from "./dom.mjs";
import { tick } from "./forms.mjs";
import { ask } from "./server.mjs";

/**
 * Gives a list to tick, which is missing where nothing came from it, and the way to erase what stays ticked.
 * @param {Ancestor} origin
 */
export async function offerToErase(origin) {
  /** @type {Offspring[]} */
  const all = await ask("POST /studio/offspring", origin);
  const chosen = new Set(all);
  const entry = (/** @type {Offspring} */ it) =>
    tick([it.text, h("small", {}, ` · ${it.place}`)], true, (isOn) => (isOn ? chosen.add(it) : chosen.delete(it)));
  const words = origin.of === "memory" ? "These notes repeat it." : "Memory has taken these from it.";
  return {
    list:
      all.length > 0 &&
      h("div", "stack offspring", h("p", {}, words, " The ticked ones are erased for good:"), all.map(entry)),
    /** @param {MemoryItem[]} [more] */
    async erase(more = []) {
      /** @type {Erasure} */
      const erasure = { items: [...more, ...[...chosen].map((it) => it.item)], staysForgotten: origin.of === "memory" };
      if (erasure.items.length) await ask("POST /studio/erasures", erasure);
    },
  };
}
