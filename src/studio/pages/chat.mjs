// The path from the root to the active node.

import { nodeActions, retry } from "./actions.mjs";
import { speaker } from "./conversation.mjs";
import { badge, breakable, button, h, prose, redraw, worded } from "./dom.mjs";
import { findings, toolLog, turn } from "./evidence.mjs";
import { toast } from "./overlay.mjs";
import { NOT_STREAMED } from "./preview.mjs";
import { count, duration, modelLabel, money } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** Messages are drawn so many at a time, from the end. */
const BATCH = 40;
const LONG_PROMPT = 400;

/** @param {Turn} node */
function words(node) {
  if (!node.content && node.reply?.isStreaming)
    return h("p", "faint", "Thinking…", node.reply.comesWhole && ` ${NOT_STREAMED}`);
  if (!node.content) return h("p", "faint", node.reply?.error ? "" : "Empty");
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

/** @param {Conversation} talk @param {Turn} node @param {(tab: HTMLElement, to: Turn) => unknown} switchTo */
function siblings(talk, node, switchTo) {
  const all = talk.children(node.parent);
  const label = (/** @type {Turn} */ it, /** @type {number} */ at) => {
    const namesakes = all.slice(0, at).filter((other) => speaker(other) === speaker(it)).length;
    return it.reply ? `${speaker(it)}${namesakes ? ` (${namesakes + 1})` : ""}` : `Branch ${at + 1}`;
  };
  const tab = (/** @type {Turn} */ it, /** @type {number} */ at) =>
    button(
      [h("i", `dot ${talk.standing(it)}`), h("span", "clipped", label(it, at))],
      (self) => it === node || switchTo(self, it),
      { "aria-pressed": it === node },
    );
  return all.length > 1 && h("div", { class: "siblings", role: "group", "aria-label": "Siblings" }, all.map(tab));
}

/** Says what a reply answered, where that has been edited since, and offers to bring it back. @param {Conversation} talk @param {Turn} node */
function caveats(talk, node) {
  /** @param {Turn | undefined} edited @param {string | null} earlier @param {string} sentence @param {string} label */
  const caveat = (edited, earlier, sentence, label) => {
    if (!edited || earlier === null) return null;
    const swap = (/** @type {string} */ was, /** @type {string} */ content) =>
      talk.change("edit", { node: edited.id, was, content });
    const bringBack = async () => {
      const replaced = talk.nodes.get(edited.id)?.content ?? "";
      await swap(replaced, earlier);
      toast("The earlier text is back.", { action: ["Undo", () => swap(earlier, replaced)] });
    };
    return h("p", "faint earlier", sentence, button(label, bringBack, { class: "link" }));
  };
  return [
    caveat(
      talk.root,
      talk.earlierPrompt(node),
      "This answered another system prompt than the one above. ",
      "Use its prompt",
    ),
    caveat(
      talk.questionOf(node),
      talk.earlierQuestion(node),
      "This answered another input than the one above. ",
      "Use its input",
    ),
    node.reply?.isPromptErased && h("p", "faint earlier", "This answered a system prompt that has been erased."),
    node.reply?.isQuestionErased && h("p", "faint earlier", "This answered an input that has been erased."),
  ];
}

/** @param {Reply | null} reply */
const steps = (reply) => [reply?.transcript.map(turn), reply?.toolLogs.map(toolLog)];

/** @param {Conversation} talk @param {Turn} node @param {(tab: HTMLElement, to: Turn) => unknown} switchTo */
function message(talk, node, switchTo) {
  const { reply, originals } = node;
  const isInBox = talk.thread.inBox.includes(node.id);
  const [logs, body] = [h("div", "logs", steps(reply)), h("div", "body", words(node))];
  const effort = reply &&
    !reply.isStreaming &&
    !reply.error && [
      reply.usage.total_tokens && count(reply.usage.total_tokens, "token"),
      reply.costUsd && money(reply.costUsd),
      duration(reply.latencyMs),
    ];
  const notes = [reply?.grade?.prompt, originals.length && count(originals.length, "message"), ...(effort || [])]
    .filter(Boolean)
    .join(" · ");
  const name = h("b", { class: "clipped", title: reply && modelLabel(reply.model) }, speaker(node));
  const head = h(
    "header",
    "row",
    name,
    reply?.grade && badge(talk.standing(node)),
    !isInBox && badge("not in the context", "tag"),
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
  const attributes = { class: `message ${node.type}`, "aria-busy": reply?.isStreaming };
  return {
    element: h(
      "article",
      attributes,
      siblings(talk, node, switchTo),
      head,
      caveats(talk, node),
      logs,
      body,
      failure || (reply?.grade && findings(reply.grade.evidence)),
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
  /** The tabs stay where they are on screen when one is clicked. @type {{ node: number, top: number } | null} */
  let clickedTab = null;
  const stayAtEnd = () => isAtEnd && scroller.scrollTo(0, scroller.scrollHeight);

  function draw() {
    const path = talk.path();
    const inBox = new Set(talk.thread.inBox);
    const switched = active === talk.thread.active ? -1 : path.findIndex((node) => node.id === clickedTab?.node);
    if (switched >= 0) limit = Math.max(limit, path.length - switched + 1);
    const entry = (/** @type {Turn} */ node) => {
      const [old, state] = [
        drawn.get(node.id),
        talk
          .children(node.parent)
          .map((it) => it.id + talk.standing(it))
          .concat(String([talk.earlierPrompt(node) === null, talk.earlierQuestion(node) === null, inBox.has(node.id)]))
          .join(),
      ];
      return old?.node === node && old.state === state ? old : { ...message(talk, node, switchTo), node, state };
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
    if (clickedTab && switched >= 0) {
      const tabs = drawn.get(clickedTab.node)?.element.querySelector(".siblings");
      scroller.scrollTop += (tabs?.getBoundingClientRect().top ?? 0) - clickedTab.top;
      isAtEnd = false;
    }
    if (active !== talk.thread.active) clickedTab = null;
    active = talk.thread.active;
    stayAtEnd();
  }

  /** @param {HTMLElement} tab @param {Turn} to */
  function switchTo(tab, to) {
    clickedTab = { node: to.id, top: tab.parentElement?.getBoundingClientRect().top ?? 0 };
    return talk.change("switch", { node: to.id });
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
    // They are drawn anew only when one has begun or ended, since that closes any that the user has opened.
    const state = JSON.stringify([node.reply?.transcript.length, node.reply?.toolLogs.map((log) => log.isRunning)]);
    if (shown.logs.dataset.state !== state) redraw(shown.logs, steps(node.reply));
    shown.logs.dataset.state = state;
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
