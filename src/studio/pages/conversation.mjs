// An open thread, kept in step with the server.

import { ask, coalesced, on } from "./server.mjs";

export class Conversation extends EventTarget {
  thread = /** @type {Thread} */ ({ revision: -1 });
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
    on("thread", (/** @type {ThreadNews} */ news) => news.thread.id === id && this.#hear(news), signal);
    on("live", (/** @type {LiveNews} */ news) => news.thread === id && this.#hearLive(news), signal);
  }

  load = coalesced(async () => {
    do {
      /** @type {ThreadNews} */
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

  /** @param {string} what @param {object} [details] */
  change(what, details) {
    return this.ask("POST", { do: what, ...details });
  }

  /** @param {() => unknown} draw now, and after each change */
  watch(draw) {
    this.addEventListener("change", draw);
    draw();
  }

  /** @param {ThreadNews} news */
  #hear(news) {
    this.#heard = Math.max(this.#heard, news.thread.revision);
    if (news.thread.revision === this.thread.revision + 1) this.#take(news);
    else if (news.thread.revision > this.thread.revision) this.load();
  }

  /** @param {LiveNews} news */
  #hearLive({ node: id, content, html, toolLogs }) {
    const node = this.nodes.get(id);
    if (!node?.reply?.isStreaming) return;
    Object.assign(node, { content, html });
    node.reply.toolLogs = toolLogs;
    this.dispatchEvent(new CustomEvent("live", { detail: node }));
  }

  /** @param {ThreadNews} news */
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
    const hidden = new Set(path.flatMap((node) => node.compression?.nodes ?? []));
    return path.reverse().filter((node) => !hidden.has(node.id));
  }

  /** The end of the latest branch below a node. @param {Turn} node */
  leafBelow(node) {
    for (let next = /** @type {Turn | undefined} */ (node); next; next = this.children(next.id).at(-1)) node = next;
    return node;
  }

  /** The system prompt that a reply was graded under, if that has been edited since. @param {Turn} node */
  earlierPrompt({ reply }) {
    const text = reply?.grade?.promptText;
    return text === this.children(null)[0].content ? undefined : text;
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

/** How a reply stands, if there is anything to say. @param {Turn} node */
export const standing = ({ reply }) =>
  reply?.isStreaming ? "writing" : (reply?.grade?.outcome ?? (reply?.error ? "error" : ""));
