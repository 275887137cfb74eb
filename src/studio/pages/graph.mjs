// A thread's whole graph, with the actions on what is selected.

import { compress, nodeActions, remove } from "./actions.mjs";
import { canvas } from "./canvas.mjs";
import { markDrop } from "./context.mjs";
import { speaker } from "./conversation.mjs";
import { badge, button, h, icon, iconButton, redraw } from "./dom.mjs";
import { count } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @param {Conversation} talk */
export function graph(talk) {
  /** @type {Set<number>} */
  const selected = new Set();
  const toolbar = h("div", { class: "floating selection", role: "toolbar", "aria-label": "Selection" });
  const activate = (/** @type {number} */ node) => talk.change("activate", { node });
  const tidy = iconButton("undo", "Put the nodes back in order", () => talk.change("tidy"));
  let [onPath, active] = [new Set(), -1];

  const view = canvas({
    label: "Graph",
    controls: tidy,
    open: activate,
    describe(id) {
      const node = talk.nodes.get(id);
      if (!node) return ["", ""];
      const tone = [
        node.type,
        onPath.has(id) && "on-path",
        id === talk.thread.active && "active",
        selected.has(id) && "selected",
      ]
        .filter(Boolean)
        .join(" ");
      return [
        tone,
        [
          h("span", "row", h("b", "clipped grow", speaker(node)), talk.standing(node) && badge(talk.standing(node))),
          h("span", "words", (node.content || node.reply?.error || "").slice(0, 120)),
        ],
      ];
    },
    select(id, adds) {
      if (!adds) selected.clear();
      if (id !== undefined && !selected.delete(id)) selected.add(id);
      view.refreshAll();
      drawToolbar();
    },
    hover: markDrop,
    drop(node, position, pointer) {
      const before = markDrop(pointer);
      if (before !== undefined) return talk.change("addBlock", { node, before });
      if (view.element.contains(document.elementFromPoint(pointer.clientX, pointer.clientY)))
        return talk.change("move", { node, position });
    },
  });

  function drawToolbar() {
    const [only] = [...selected].map((id) => talk.nodes.get(id));
    if (selected.size > 1)
      return redraw(
        toolbar,
        button([icon("compress"), `Compress ${count(selected.size, "message")}`], () => compress(talk, [...selected]), {
          class: "quiet",
        }),
      );
    redraw(
      toolbar,
      only && [
        h("span", { class: "unseen", role: "status" }, speaker(only), ": ", only.content.slice(0, 200)),
        button("Continue from here", () => activate(only.id), { class: "quiet" }),
        nodeActions(talk, only),
      ],
    );
  }

  talk.watch(() => {
    const all = [...talk.nodes.values()].sort((a, b) => a.id - b.id);
    // A branch that leaves a compressed stretch hangs from its summary.
    const summaries = new Map(all.flatMap(({ id, originals }) => originals.map((original) => [original, id])));
    onPath = new Set(talk.path().map((node) => node.id));
    const card = (/** @type {Turn} */ { id, parent, position, originals }) => {
      const above = originals.length ? (talk.nodes.get(originals[0])?.parent ?? null) : parent;
      const summary = summaries.get(above ?? -1);
      return { id, position, parent: summary ?? above, isCut: summary !== undefined, isOnPath: onPath.has(id) };
    };
    selected.forEach((id) => (talk.nodes.has(id) && !summaries.has(id)) || selected.delete(id));
    view.show(all.filter((node) => !summaries.has(node.id)).map(card));
    if (active !== talk.thread.active) view.reveal((active = talk.thread.active));
    tidy.hidden = !all.some((node) => node.position);
    drawToolbar();
  });
  talk.addEventListener("live", (event) => view.refresh(/** @type {CustomEvent<Turn>} */ (event).detail.id));
  view.element.addEventListener("keydown", (event) => {
    const [only] = [...selected].map((id) => talk.nodes.get(id));
    if (event.key === "Delete" && only && selected.size === 1) remove(talk, only);
  });
  view.element.append(
    toolbar,
    h("p", "faint tip", "Double-click to continue from a node. Shift-click selects several."),
  );
  return view.element;
}
