// Offers to erase what memory has taken from something that is being deleted or edited.

import { h, redraw } from "./dom.mjs";
import { tick } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { ask } from "./server.mjs";

/** @param {Offspring} offspring */
const keyOf = ({ item }) => JSON.stringify(item);

/** A list to tick, in which only what is certain starts ticked. @param {string} words */
function choices(words) {
  /** @type {Map<string, { item: MemoryItem, isTicked: boolean }>} */
  const known = new Map();
  const list = h("div", "stack offspring");
  return {
    list,
    /** Adds those that are new, and says whether there were any. @param {Offspring[]} all */
    add(all) {
      const fresh = all.filter((it) => !known.has(keyOf(it)));
      if (fresh.length && !known.size) redraw(list, h("p", {}, words, " The ticked ones are erased for good:"));
      for (const it of fresh) {
        const choice = { item: it.item, isTicked: it.isCertain };
        known.set(keyOf(it), choice);
        list.append(
          tick([it.text, h("small", {}, ` · ${it.place}`)], choice.isTicked, (isOn) => (choice.isTicked = isOn)),
        );
      }
      return fresh.length > 0;
    },
    /** @param {boolean} staysForgotten @param {MemoryItem[]} [more] */
    async erase(staysForgotten, more = []) {
      const ticked = [...known.values()].filter((it) => it.isTicked).map((it) => it.item);
      /** @type {Erasure} */
      const erasure = { items: [...more, ...ticked], staysForgotten };
      if (erasure.items.length) await ask("POST /studio/erasures", erasure);
    },
  };
}

/** @param {Ancestor} ancestor */
export async function offerToErase(ancestor) {
  const isFact = ancestor.of === "memory";
  const { list, add, erase } = choices(isFact ? "These notes may repeat it." : "Memory has taken these from it.");
  const lookForMore = async () => add(await ask("POST /studio/offspring", ancestor));
  return {
    list,
    hasAny: await lookForMore(),
    /**
     * Makes the change, and then erases what is ticked. The writer may have noted more since the list was drawn.
     * @param {() => unknown} change @param {MemoryItem[]} [more]
     */
    async along(change, more) {
      if (await lookForMore())
        throw new Error("memory has just taken more from it; look at the list, and confirm again");
      await change();
      await erase(isFact, more);
    },
  };
}

/** For the memories that repeat notes which the user has just taken out. @param {Offspring[]} twins */
export function offerToEraseTwins(twins) {
  const { list, add, erase } = choices("The bank may still say what you took out.");
  if (add(twins))
    dialog("Erase these memories too?", list, { verb: "Erase", isGrave: true, submit: () => erase(true) });
}
