// The path from the root to the active node.

import { nodeActions, retry } from "./actions.mjs";
import { speaker, standing } from "./conversation.mjs";
import { badge, breakable, button, h, prose, redraw, worded } from "./dom.mjs";
import { findings, toolLog, turn } from "./evidence.mjs";
import { count, duration, modelLabel, money } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** Messages are drawn so many at a time, from the end. */
const BATCH = 40;
const LONG_PROMPT = 400;

/** @param {Turn} node */
function words(node) {
  if (!node.content) return h("p", "faint", node.reply?.isStreaming ? "Thinking…" : node.reply?.error ? "" : "Empty");
  if (node.html) return prose(node.html);
  const text = h("pre", node.type === "assistant" ? "json" : "plain", breakable(node.content));
  if (node.type !== "system" || node.content.length < LONG_PROMPT) return text;
  text.classList.add("folded");
  return [
    text,
    button("Show all", (self) => (self.textContent = text.classList.toggle("folded") ? "Show all" : "Show less"), {
      class: "link",
    }),
  ];
}

/** @param {Conversation} talk @param {Turn} node */
function siblings(talk, node) {
  const all = talk.children(node.parent);
  const label = (/** @type {Turn} */ it, /** @type {number} */ at) => {
    const namesakes = all.slice(0, at).filter((other) => speaker(other) === speaker(it)).length;
    return it.reply ? `${speaker(it)}${namesakes ? ` (${namesakes + 1})` : ""}` : `Branch ${at + 1}`;
  };
  const tab = (/** @type {Turn} */ it, /** @type {number} */ at) =>
    button(
      [h("i", `dot ${standing(it)}`), h("span", "clipped", label(it, at))],
      () => talk.change("activate", { node: talk.leafBelow(it).id }),
      { "aria-pressed": it === node },
    );
  return all.length > 1 && h("div", { class: "siblings", role: "group", "aria-label": "Siblings" }, all.map(tab));
}

/** @param {Conversation} talk @param {Turn} node */
function message(talk, node) {
  const { reply, verdict, compression } = node;
  const [logs, body] = [
    h("div", "logs", reply?.transcript.map(turn), reply?.toolLogs.map(toolLog)),
    h("div", "body", words(node)),
  ];
  const effort = reply &&
    !reply.isStreaming &&
    !reply.error && [
      reply.usage.total_tokens && count(reply.usage.total_tokens, "token"),
      reply.costUsd && money(reply.costUsd),
      duration(reply.latencyMs),
    ];
  const notes = [reply?.grade?.prompt, compression && count(compression.nodes.length, "message"), ...(effort || [])]
    .filter(Boolean)
    .join(" · ");
  const name = h("b", { class: "clipped", title: reply && modelLabel(reply.model) }, speaker(node));
  const head = h(
    "header",
    "row",
    name,
    reply?.grade && badge(reply.grade.outcome),
    h("span", "faint clipped grow", notes),
    h("span", "row actions", nodeActions(talk, node)),
  );
  const failure =
    reply?.error &&
    h(
      "div",
      { class: "failure", role: "alert" },
      h("span", "grow", worded(reply.error)),
      button("Try again", () => retry(talk, node)),
    );
  const answered = talk.earlierPrompt(node);
  const restore = () => {
    const [root] = talk.children(null);
    return talk.change("edit", { node: root.id, was: root.content, content: answered });
  };
  const caveat =
    answered !== undefined &&
    h(
      "p",
      "faint earlier",
      "This answered another system prompt than the one above. ",
      button("Use its prompt", restore, { class: "link" }),
    );
  const attributes = { class: `message ${node.type}`, "aria-busy": reply?.isStreaming };
  return {
    element: h(
      "article",
      attributes,
      siblings(talk, node),
      head,
      caveat,
      logs,
      body,
      failure || (verdict && findings(verdict)),
    ),
    logs,
    body,
  };
}

/** @param {Conversation} talk */
export function chat(talk) {
  const [list, earlier] = [h("div", "messages"), button("Show earlier messages", showEarlier, { class: "link" })];
  const hint = h("p", "faint hint", "Write below to begin. Choose several models, and each reply becomes a branch.");
  const scroller = h(
    "div",
    { class: "scroller", tabindex: 0, role: "log", "aria-label": "Messages" },
    earlier,
    list,
    hint,
  );
  /** @type {Map<number, ReturnType<typeof message> & { node: Turn, state: string }>} */
  let drawn = new Map();
  let [limit, active, isAtEnd] = [BATCH, -1, true];
  const stayAtEnd = () => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight);

  function draw() {
    const path = talk.path();
    const entry = (/** @type {Turn} */ node) => {
      const [old, state] = [
        drawn.get(node.id),
        talk
          .children(node.parent)
          .map((it) => it.id + standing(it))
          .concat(typeof talk.earlierPrompt(node))
          .join(),
      ];
      return old?.node === node && old.state === state ? old : { ...message(talk, node), node, state };
    };
    drawn = new Map(path.slice(-limit).map((node) => [node.id, entry(node)]));
    const elements = [...drawn.values()].map((it) => it.element);
    const hadFocus = list.contains(document.activeElement);
    // Those that stay are not moved, which would drop a selection or a click in them.
    [...list.children].filter((it) => !elements.some((kept) => kept === it)).forEach((it) => it.remove());
    elements.forEach(
      (element, at) => list.children[at] === element || list.insertBefore(element, list.children[at] ?? null),
    );
    if (hadFocus && !list.contains(document.activeElement)) scroller.focus({ preventScroll: true });
    [earlier.hidden, hint.hidden] = [path.length <= limit, talk.nodes.size > 1];
    isAtEnd ||= active !== talk.thread.active;
    active = talk.thread.active;
    stayAtEnd();
  }

  function showEarlier() {
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    limit += BATCH;
    draw();
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
  }

  talk.addEventListener("live", (event) => {
    const node = /** @type {CustomEvent<Turn>} */ (event).detail;
    const shown = drawn.get(node.id);
    if (!shown) return;
    shown.logs.append(...(node.reply?.toolLogs ?? []).slice(shown.logs.children.length).map(toolLog));
    redraw(shown.body, words(node));
    stayAtEnd();
  });
  scroller.addEventListener("scroll", () => {
    isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    if (scroller.scrollTop < 400 && !earlier.hidden && !isAtEnd) showEarlier();
  });
  new ResizeObserver(stayAtEnd).observe(scroller);
  talk.watch(draw);
  return scroller;
}
