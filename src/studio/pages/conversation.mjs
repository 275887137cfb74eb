// An open thread, kept in step with the server.

import { ask, coalesced, on } from "./server.mjs";

export class Conversation extends EventTarget {
  thread = /** @type {ThreadHead} */ ({ revision: -1 });
  /** @type {Map<number, Turn>} */
  nodes = new Map();
  /** @type {Map<number | null, Turn[]>} */
  #children = new Map();
  /** The latest revision that the server has told of. */
  #heard = -1;

  /** @param {number} id @param {AbortSignal} signal */
  constructor(id, signal) {
    super();
    this.id = id;
    this.signal = signal;
    on("hello", this.load, signal);
    on("thread", (/** @type {NewsOf<"thread">} */ news) => news.thread.id === id && this.#hear(news), signal);
    on("live", (/** @type {NewsOf<"live">} */ news) => news.thread === id && this.#hearLive(news), signal);
  }

  load = coalesced(async () => {
    do {
      /** @type {ThreadChanges} */
      const whole = await this.ask("GET");
      const isSame = (/** @type {Turn} */ node) => JSON.stringify(node) === JSON.stringify(this.nodes.get(node.id));
      if (whole.thread.revision < this.thread.revision) continue;
      const ids = new Set(whole.nodes.map((node) => node.id));
      const nodes = this.nodes.size ? whole.nodes.filter((node) => !isSame(node)) : whole.nodes;
      if (nodes.length || whole.thread.revision > this.thread.revision)
        this.#take({ ...whole, nodes, gone: [...this.nodes.keys()].filter((id) => !ids.has(id)) });
    } while (this.thread.revision < this.#heard);
  });

  /** @template T @param {string} line such as `POST send` @param {unknown} [body] @returns {Promise<T>} */
  ask(line, body) {
    const [method, part] = line.split(" ");
    return ask(`${method} /studio/threads/${this.id}${part ? `/${part}` : ""}`, body);
  }

  /**
   * @template {Change["do"]} What
   * @param {What} what @param {Omit<Extract<Change, { do: What }>, "do">} [details]
   */
  change(what, details) {
    return this.ask("POST", { do: what, ...details });
  }

  /** @param {() => unknown} draw now, and after each change */
  watch(draw) {
    this.addEventListener("change", draw);
    draw();
  }

  /** @param {ThreadChanges} news */
  #hear(news) {
    this.#heard = Math.max(this.#heard, news.thread.revision);
    if (news.thread.revision === this.thread.revision + 1) this.#take(news);
    else if (news.thread.revision > this.thread.revision) this.load();
  }

  /** @param {LiveReply} news */
  #hearLive({ node: id, content, html, steps }) {
    const node = this.nodes.get(id);
    if (!node?.reply?.isStreaming) return;
    Object.assign(node, { content, html });
    Object.assign(node.reply, steps);
    this.dispatchEvent(new CustomEvent("live", { detail: node }));
  }

  /** @param {ThreadChanges} news */
  #take({ thread, nodes, gone }) {
    this.thread = thread;
    gone.forEach((id) => this.nodes.delete(id));
    nodes.forEach((node) => this.nodes.set(node.id, node));
    this.#children = Map.groupBy(
      [...this.nodes.values()].sort((a, b) => a.id - b.id),
      (node) => node.parent,
    );
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number | null} id */
  children(id) {
    return this.#children.get(id) ?? [];
  }

  /** From the root on, with each compressed node in place of its originals. @param {number} [id] */
  path(id = this.thread.active) {
    const path = [];
    for (let node = this.nodes.get(id); node; node = this.nodes.get(node.parent ?? -1)) path.push(node);
    const hidden = new Set(path.flatMap((node) => node.originals));
    return path.reverse().filter((node) => !hidden.has(node.id));
  }

  get root() {
    return this.children(null)[0];
  }

  /** The system prompt that a reply answered, if that has been edited since. @param {Turn} node */
  earlierPrompt({ reply }) {
    return reply?.prompt === this.root.content ? null : (reply?.prompt ?? null);
  }

  /** The message that a reply is to. @param {Turn} node */
  questionOf({ parent }) {
    const above = this.nodes.get(parent ?? -1);
    return above?.type === "compressed" ? this.nodes.get(above.parent ?? -1) : above;
  }

  /** The words of the message that a reply answered, if those have been edited since. @param {Turn} node */
  earlierQuestion(node) {
    return node.reply?.question === this.questionOf(node)?.content ? null : (node.reply?.question ?? null);
  }

  /** How a reply stands, if there is anything to say. A grade does not hold for another input. @param {Turn} node */
  standing(node) {
    const { reply } = node;
    if (reply?.isStreaming) return "writing";
    const isOutdated = reply?.isQuestionErased || this.earlierQuestion(node) !== null;
    if (reply?.grade) return isOutdated ? "outdated" : reply.grade.outcome;
    return reply?.error ? "error" : "";
  }

  get leaves() {
    return [...this.nodes.values()].filter((node) => !this.children(node.id).length).sort((a, b) => a.id - b.id);
  }

  get isStreaming() {
    return [...this.nodes.values()].some((node) => node.reply?.isStreaming);
  }
}

/** @param {Turn} node */
export const speaker = (node) =>
  node.reply?.model.model ??
  { system: "System", user: "You", assistant: "Assistant", compressed: "Summary" }[node.type];
