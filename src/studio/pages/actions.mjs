// What can be done from a node, in the chat and on the graph alike.

import { h, iconButton } from "./dom.mjs";
import { area, field } from "./forms.mjs";
import { dialog, menu, toast } from "./overlay.mjs";
import { saveCase, savePrompt } from "./saving.mjs";
import { known } from "./server.mjs";
import { count } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @param {Conversation} talk @param {Turn} node */
function edit(talk, node) {
  // In a case's thread an edit is an experiment, whose result should follow at once.
  const question =
    talk.thread.case &&
    node.type !== "assistant" &&
    (node.type === "user" ? node : talk.path().find((it) => it.type === "user"));
  const submit = async (/** @type {Record<string, string>} */ { content }) => {
    await talk.change("edit", { node: node.id, was: node.content, content });
    if (question) await talk.ask("POST retry", { question: question.id });
  };
  const title = node.type === "system" ? "Edit the system prompt" : "Edit the message";
  dialog(title, field("Text", area("content", node.content, { rows: 14 })), {
    verb: question ? "Save and ask again" : "Save",
    isWide: true,
    submit,
  });
}

/** @param {Conversation} talk @param {Turn} node */
export async function remove(talk, node) {
  const hasMore = talk.children(node.id).length > 0;
  await talk.change("remove", { node: node.id });
  toast(hasMore ? "Deleted, with all that followed." : "Deleted.", { action: ["Undo", () => talk.change("restore")] });
}

/** @param {Conversation} talk @param {number[]} nodes */
export async function compress(talk, nodes) {
  const waiting = setTimeout(() => toast("Asking for a summary…"), 400);
  /** @type {Promise<{ proposal: unknown, fallback: string | null }>} */
  const asked = talk.ask("POST summary", nodes);
  const { proposal, fallback } = await asked.finally(() => clearTimeout(waiting));
  const words = fallback
    ? `These are only the first and the last message: ${fallback}.`
    : "This stands in for the messages. They are kept, and come back if you decompress it.";
  const submit = (/** @type {Record<string, string>} */ { summary }) =>
    talk.change("compress", { nodes, summary: JSON.parse(summary) });
  const editor = field("Summary", area("summary", JSON.stringify(proposal, null, 2), { rows: 12, class: "code" }));
  dialog(`Compress ${count(nodes.length, "message")}`, [h("p", "faint", words), editor], {
    verb: "Compress",
    isWide: true,
    submit,
  });
}

/** @param {Conversation} talk @param {Turn} node */
export const retry = (talk, node) =>
  talk.ask("POST retry", node.reply ? { question: node.parent, model: node.reply.model } : { question: node.id });

/** @param {Conversation} talk @param {Turn} node */
export function nodeActions(talk, node) {
  const hasProject = Boolean(known.setup.project);
  const more = (/** @type {HTMLElement} */ anchor) =>
    menu(anchor, [
      ["Continue from here", () => talk.change("activate", { node: node.id })],
      ["Add to the context", () => talk.change("addBlock", { node: node.id })],
      ["Copy the text", () => navigator.clipboard.writeText(node.content)],
      (node.type === "user" || node.type === "assistant") && [
        "Compress up to here",
        () =>
          compress(
            talk,
            talk
              .path(node.id)
              .slice(1)
              .map((it) => it.id),
          ),
      ],
      node.type === "compressed" && ["Decompress", () => talk.change("decompress", { node: node.id })],
      hasProject && node.type === "assistant" && ["Save as a case", () => saveCase(talk, node)],
      hasProject && node.type === "system" && [talk.thread.case?.path ? "Save to its file" : "Save as the next prompt version", () => savePrompt(talk)],
      node.type !== "system" && ["Delete", () => remove(talk, node)],
    ]);
  return [
    (node.reply || node.type === "user") &&
      iconButton("retry", node.reply ? "Retry" : "Ask again", () => retry(talk, node)),
    iconButton("edit", "Edit", () => edit(talk, node)),
    iconButton("more", "More", more),
  ];
}
