// What can be done from a node, in the chat and on the graph alike.

import { h, iconButton } from "./dom.mjs";
import { openEdit, openSummary } from "./drafts.mjs";
import { offerToErase } from "./forgetting.mjs";
import { area, field, input } from "./forms.mjs";
import { dialog, menu, toast } from "./overlay.mjs";
import { saveCase, savePrompt } from "./saving.mjs";
import { known } from "./server.mjs";
import { count } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @param {Conversation} talk @param {Turn} node @param {string} [typed] what a reload interrupted */
export async function edit(talk, node, typed) {
  // In a case's thread an edit is an experiment, whose result should follow at once.
  const question =
    talk.thread.case &&
    node.type !== "assistant" &&
    (node.type === "user" ? node : talk.path().find((it) => it.type === "user"));
  const remembered =
    node.type === "user" ? await offerToErase({ of: "message", thread: talk.id, node: node.id }) : null;
  const submit = async (/** @type {Record<string, string>} */ { content }) => {
    const save = () => talk.change("edit", { node: node.id, was: node.content, content });
    await (remembered && content !== node.content ? remembered.along(save) : save());
    if (question) await talk.ask("POST retry", { question: question.id });
  };
  const isInASummary = [...talk.nodes.values()].some(({ originals }) => originals.includes(node.id));
  const draft = openEdit(talk.id);
  const text = area("content", typed ?? node.content, {
    rows: remembered?.hasAny ? 8 : 14,
    "data-touched": typed !== undefined,
  });
  text.addEventListener("input", () => draft.set({ node: node.id, text: text.value }));
  const title = node.type === "system" ? "Edit the system prompt" : "Edit the message";
  const verb = question ? "Save and ask again" : "Save";
  dialog(
    title,
    [
      field("Text", text),
      isInASummary &&
        h("p", "problem", "A summary stands for this message in another branch, and keeps its own words."),
      remembered?.list,
    ],
    { verb, isWide: true, submit },
  ).addEventListener("close", draft.clear);
}

/** @param {Conversation} talk @param {Turn} node */
export async function remove(talk, node) {
  const hasMore = talk.children(node.id).length > 0;
  const remembered = await offerToErase({ of: "branch", thread: talk.id, node: node.id });
  const submit = async () => {
    await remembered.along(() => talk.change("remove", { node: node.id }));
    toast(hasMore ? "Deleted, with all that followed." : "Deleted.", {
      action: ["Undo", () => talk.change("restore")],
    });
  };
  if (!remembered.hasAny) return submit();
  dialog(hasMore ? "Delete the message, with all that follows?" : "Delete the message?", remembered.list, {
    verb: "Delete",
    isGrave: true,
    submit,
  });
}

/** @param {Conversation} talk @param {number[]} nodes */
export async function compress(talk, nodes) {
  const waiting = setTimeout(() => toast("Asking for a summary…"), 400);
  /** @type {Promise<Proposal>} */
  const asked = talk.ask("POST summary", nodes);
  summaryDialog(talk, nodes, await asked.finally(() => clearTimeout(waiting)));
}

/** @param {Conversation} talk @param {number[]} nodes @param {Proposal} proposed */
export function summaryDialog(talk, nodes, { proposal, fallback }) {
  const words = fallback
    ? `These are only the first and the last message: ${fallback}.`
    : "This stands in for the messages. They are kept, and come back if you decompress it.";
  const text = area("summary", proposal.summary, { rows: 6 });
  const wish = (/** @type {keyof MetaInstructions} */ name) =>
    input(name, proposal.metaInstructions[name], { placeholder: "Any" });
  const [language, format, role] = [wish("language"), wish("format"), wish("role")];
  /** @returns {Summary} */
  const typed = () => ({
    summary: text.value,
    metaInstructions: { language: language.value || null, format: format.value || null, role: role.value || null },
  });
  const fields = [
    h("p", "faint", words),
    field("Summary", text),
    field("Language of later replies", language),
    field("Their format", format),
    field("The model's role", role),
  ];
  const submit = () => talk.change("compress", { nodes, summary: typed() });
  const title = `Compress ${count(nodes.length, "message")}`;
  const element = dialog(title, fields, { verb: "Compress", isWide: true, submit });
  const draft = openSummary(talk.id);
  element.addEventListener("input", () => draft.set({ nodes, summary: typed() }));
  element.addEventListener("close", draft.clear);
}

/** A summary is not compressed again, so of a path that holds one, the rest is. @param {Conversation} talk @param {number[]} nodes */
export const compressAfterLastSummary = (talk, nodes) =>
  compress(talk, nodes.slice(nodes.findLastIndex((id) => talk.nodes.get(id)?.type === "compressed") + 1));

/** @param {Conversation} talk @param {Turn} node */
export const retry = (talk, node) =>
  talk.ask("POST retry", node.reply ? { question: node.parent, model: node.reply.model } : { question: node.id });

/** @param {Conversation} talk @param {Turn} node */
export function nodeActions(talk, node) {
  const hasProject = Boolean(known.setup.project);
  const more = (/** @type {HTMLElement} */ anchor) =>
    menu(anchor, [
      ["Continue from here", () => talk.change("activate", { node: node.id })],
      ["Add to the context", () => talk.change("addBlock", { node: node.id, before: null })],
      ["Copy the text", () => navigator.clipboard.writeText(node.content)],
      (node.type === "user" || node.type === "assistant") && [
        "Compress up to here",
        () =>
          compressAfterLastSummary(
            talk,
            talk
              .path(node.id)
              .slice(1)
              .map((it) => it.id),
          ),
      ],
      node.type === "compressed" && ["Decompress", () => talk.change("decompress", { node: node.id })],
      hasProject && node.type === "assistant" && ["Save as a case", () => saveCase(talk, node)],
      hasProject &&
        node.type === "system" && [
          talk.thread.case?.path ? "Save to its file" : "Save as the next prompt version",
          () => savePrompt(talk),
        ],
      node.type !== "system" && ["Delete", () => remove(talk, node)],
    ]);
  return [
    (node.reply || node.type === "user") &&
      iconButton("retry", node.reply ? "Retry" : "Ask again", () => retry(talk, node)),
    iconButton("edit", "Edit", () => edit(talk, node)),
    iconButton("more", "More", more),
  ];
}
