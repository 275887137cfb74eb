// The context box: what the model gets, in order.

import { compress } from "./actions.mjs";
import { button, h, iconButton, redraw } from "./dom.mjs";
import { dialog } from "./overlay.mjs";
import { ask, coalesced, known, on } from "./server.mjs";
import { count } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

const GAUGE = 8192;
/** Blocks are drawn so many at a time. */
const BATCH = 150;

/** @param {Piece[]} pieces */
const sum = (pieces) => pieces.reduce((tokens, piece) => tokens + piece.tokens, 0);

/** @param {Conversation} talk @param {string} message */
async function preview(talk, message) {
  /** @type {Piece[]} */
  const pieces = await talk.ask("POST preview", { message });
  const turns = pieces.map(({ role, tokens, text }) =>
    h("div", `turn ${role}`, h("b", "faint", `${role} · ${count(tokens, "token")}`), h("pre", {}, text)),
  );
  const note = talk.thread.case ? " The suite adds its tools, and whatever it puts into its prompt." : "";
  dialog(
    "What the model gets",
    [h("p", "faint", `${count(pieces.length, "message")}, about ${count(sum(pieces), "token")}.${note}`), turns],
    { isWide: true },
  );
}

/** @param {Conversation} talk */
function pinDialog(talk) {
  const results = h("div", "list");
  const search = coalesced(async () => {
    const where = talk.thread.folder ? `folder=${talk.thread.folder}` : "scope=user";
    /** @type {{ hits: Memory[] }} */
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
  const move = (/** @type {string} */ key, /** @type {string | null | undefined} */ before) =>
    talk.change("moveBlock", { key, before });

  /** @param {Piece} piece @param {Piece[]} movable */
  function block(piece, movable) {
    const [{ key, label, text, tokens, pinned }, at] = [piece, movable.indexOf(piece)];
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
        iconButton("down", "Move down", () => move(key, movable[at + 2]?.key), {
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
        h("span", "faint grow", tokens),
        h("span", "row actions", actions),
      ),
      h("p", "words", text),
    );
  }

  function draw() {
    total.textContent = ((gauge.value = sum(pieces)), sum(pieces).toLocaleString("en"));
    tally.textContent = `about ${total.textContent} of ${GAUGE.toLocaleString("en")} tokens${sum(pieces) > GAUGE ? "; nothing is cut" : ""}`;
    pin.hidden = !known.setup.settings.memory.enabled;
    const [state, movable] = [JSON.stringify([pieces, limit]), pieces.filter((it) => !isTool(it))];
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
        pieces.length
          ? "Drag nodes here from the graph."
          : "The model gets only your next message. Drag nodes here from the graph.",
      ),
    );
  }

  const refresh = coalesced(async () => {
    pieces = await talk.ask("GET context");
    draw();
  });
  const ondrop = (/** @type {DragEvent} */ event) => {
    event.preventDefault();
    if (dragged && event.target instanceof Element)
      move(dragged, event.target.closest("[data-key]")?.getAttribute("data-key"));
  };
  const pin = button("Pin a memory", () => pinDialog(talk));
  const compressAll = () =>
    compress(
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
    ondragover: (/** @type {Event} */ event) => event.preventDefault(),
    ondragend: () => (dragged = ""),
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
