// The context box: what the model gets, in order.

import { compressAfterLastSummary } from "./actions.mjs";
import { button, h, iconButton, redraw } from "./dom.mjs";
import { dialog } from "./overlay.mjs";
import { preview } from "./preview.mjs";
import { ask, coalesced, known, on } from "./server.mjs";
import { count } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

const GAUGE = 8192;
/** Blocks are drawn so many at a time. */
const BATCH = 150;

/** @param {Piece[]} pieces */
const sum = (pieces) => pieces.reduce((tokens, piece) => tokens + piece.tokens + piece.turnTokens, 0);

/**
 * Marks where something that is dropped at this point would go. Gives the key of the block that it would stand
 * before, `null` for the end, and `undefined` outside the box.
 * @param {{ clientX: number, clientY: number }} [pointer] without one, the mark is only taken away
 */
export function markDrop(pointer) {
  document.querySelector(".drop-before")?.classList.remove("drop-before");
  const box = pointer && document.elementFromPoint(pointer.clientX, pointer.clientY)?.closest(".context");
  if (!box) return undefined;
  const isBelowPointer = (/** @type {Element} */ block) => {
    const { top, height } = block.getBoundingClientRect();
    return pointer.clientY <= top + height / 2 + 1;
  };
  const next = [...box.querySelectorAll("[data-key]")].find(isBelowPointer);
  (next ?? box.querySelector(".dropzone"))?.classList.add("drop-before");
  return next?.getAttribute("data-key") ?? null;
}

/** @param {Piece} piece */
function middleTurnsNote({ middleTurns, replacesTheInput }) {
  if (!middleTurns) return null;
  const place = replacesTheInput ? ", in place of the input above" : "";
  return h("small", {}, `With the ${count(middleTurns, "turn")} that led to it${place}`);
}

/** @param {Conversation} talk */
function pinDialog(talk) {
  const results = h("div", "list");
  const search = coalesced(async () => {
    const where = talk.thread.folder ? `folder=${talk.thread.folder}` : "scope=user";
    /** @type {MemoryList} */
    const { hits } = await ask(`GET /studio/memories?limit=8&${where}&query=${encodeURIComponent(query.value)}`);
    const pin = (/** @type {number} */ memory) => async () => (
      await talk.change("pin", { memory, pinned: true }),
      element.close()
    );
    redraw(
      results,
      hits.map(({ id, text }) => h("div", "row", h("span", "grow", text), button("Pin", pin(id)))),
      !hits.length && h("p", "faint", "No memory matches."),
    );
  });
  /** @type {HTMLInputElement} */
  const query = h("input", {
    type: "search",
    placeholder: "Search memories",
    "aria-label": "Search memories",
    oninput: search,
  });
  const element = dialog("Pin a memory", [query, results]);
  search();
}

/** @param {Conversation} talk @param {() => string} draft */
export function contextBox(talk, draft) {
  /** @type {Piece[]} */
  let pieces = [];
  let [limit, drawn, dragged] = [BATCH, "", ""];
  const [total, tally, list] = [h("span", "faint"), h("span", "faint"), h("ol", "blocks")];
  const gauge = h("meter", { max: GAUGE, high: GAUGE * 0.9, optimum: 0, "aria-label": "Tokens" });
  const isTool = (/** @type {Piece} */ { key }) => key.startsWith("tool:");
  const move = (/** @type {string} */ key, /** @type {string | null} */ before) =>
    talk.change("moveBlock", { key, before });

  /** @param {Piece} piece @param {Piece[]} movable */
  function block(piece, movable) {
    const [{ key, label, text, pinned, calls }, at] = [piece, movable.indexOf(piece)];
    const actions = [
      pinned !== null &&
        iconButton("pin", "Pinned", () => talk.change("pin", { memory: Number(key.split(":")[1]), pinned: !pinned }), {
          "aria-pressed": pinned,
        }),
      at > 0 &&
        iconButton("up", "Move up", () => move(key, movable[at - 1].key), {
          "aria-label": `Move up: ${text.slice(0, 30)}`,
        }),
      at >= 0 &&
        at < movable.length - 1 &&
        iconButton("down", "Move down", () => move(key, movable[at + 2]?.key ?? null), {
          "aria-label": `Move down: ${text.slice(0, 30)}`,
        }),
      iconButton("close", "Remove", () => talk.change("removeBlock", { key })),
    ];
    const attributes = {
      class: `block ${piece.node === null ? "added" : label.toLowerCase()}`,
      "data-key": !isTool(piece) && key,
      draggable: !isTool(piece) && "true",
    };
    const ondragstart = (/** @type {DragEvent} */ event) => event.dataTransfer?.setData("text/plain", (dragged = key));
    return h(
      "li",
      { ...attributes, ondragstart },
      h(
        "div",
        "row",
        h("b", {}, pinned ? "Pinned" : label),
        h("span", "faint grow", sum([piece])),
        h("span", "row actions", actions),
      ),
      middleTurnsNote(piece),
      calls.length > 0 && h("small", {}, `With its calls of ${[...new Set(calls)].join(", ")}, and their results`),
      h("p", "words", text),
    );
  }

  function memoryNote() {
    const isOff = talk.thread.isWithoutMemory;
    const words = isOff
      ? "Memory adds nothing to this thread by itself. "
      : "With your next message, memory adds what fits it. ";
    const flip = () => talk.change("useMemory", { on: isOff });
    return h("li", "faint memory-note", words, button(isOff ? "Let it" : "Leave it out", flip, { class: "link" }));
  }

  function draw() {
    total.textContent = ((gauge.value = sum(pieces)), sum(pieces).toLocaleString("en"));
    tally.textContent = `about ${total.textContent} of ${GAUGE.toLocaleString("en")} tokens${sum(pieces) > GAUGE ? "; nothing is cut" : ""}`;
    pin.hidden = !known.setup.settings.memory.enabled || Boolean(talk.thread.case);
    const { enabled, autoInject, recent } = known.setup.settings.memory;
    const hasMemory = enabled && (autoInject || recent) && !talk.thread.case;
    const addsMemory = hasMemory && !talk.thread.isWithoutMemory;
    const [state, movable] = [
      JSON.stringify([pieces, limit, hasMemory, addsMemory]),
      pieces.filter((it) => !isTool(it)),
    ];
    if (!list.checkVisibility() || state === drawn) return;
    drawn = state;
    const more =
      pieces.length > limit &&
      h(
        "li",
        {},
        button(`Show more of the ${pieces.length}`, () => ((limit += BATCH), draw()), { class: "link" }),
      );
    redraw(
      list,
      pieces.slice(0, limit).map((it) => block(it, movable)),
      more,
      h(
        "li",
        "faint dropzone",
        !pieces.length && !addsMemory && "The model gets only your next message. ",
        "Drag nodes here from the graph.",
      ),
      hasMemory && memoryNote(),
    );
  }

  const refresh = coalesced(async () => {
    pieces = await talk.ask("GET context");
    draw();
  });
  const ondrop = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    const before = markDrop(event);
    markDrop();
    if (dragged && before !== undefined) move(dragged, before);
  };
  const ondragover = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    if (dragged) markDrop(event);
  };
  const ondragend = () => {
    dragged = "";
    markDrop();
  };
  const pin = button("Pin a memory", () => pinDialog(talk));
  const compressAll = () =>
    compressAfterLastSummary(
      talk,
      pieces.flatMap(({ node }) => (node ? [node] : [])),
    );
  const actions = h(
    "footer",
    {},
    button("Preview", () => preview(talk, draft())),
    button("Compress", compressAll),
    pin,
    button("Clear", () => talk.change("clearBlocks")),
  );
  const attributes = {
    class: "context",
    "aria-label": "Context box",
    ondrop,
    ondragover,
    ondragend,
  };
  talk.watch(refresh);
  ["memories", "profile", "known", "setup"].forEach((type) =>
    on(type, () => talk.signal.aborted || refresh().catch(() => {}), talk.signal),
  );
  return {
    element: h(
      "section",
      attributes,
      h("header", {}, h("div", "row", h("h2", "grow", "Context"), tally), gauge),
      list,
      actions,
    ),
    total,
    draw,
  };
}
