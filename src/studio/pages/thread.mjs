// A thread's page: the chat, the graph and the context box.

import { edit, summaryDialog } from "./actions.mjs";
import { chat } from "./chat.mjs";
import { composer } from "./composer.mjs";
import { contextBox } from "./context.mjs";
import { Conversation, speaker } from "./conversation.mjs";
import { badge, bar, button, h, icon, iconButton, redraw } from "./dom.mjs";
import { messageDraft, openEdit, openSummary } from "./drafts.mjs";
import { offerToErase } from "./forgetting.mjs";
import { field, input, select } from "./forms.mjs";
import { graph } from "./graph.mjs";
import { dialog, menu } from "./overlay.mjs";
import { savePrompt } from "./saving.mjs";
import { known, on } from "./server.mjs";
import { runDialog } from "./start.mjs";

/** @param {Conversation} talk */
function eraseOldWords(talk) {
  const { title } = talk.thread;
  const submit = async (/** @type {Record<string, string>} */ values) => {
    // The erasure comes last, so that it takes the old title off the disk too.
    if (values.title !== title) await talk.change("rename", { title: values.title });
    await talk.change("eraseRemoved");
  };
  const content = [
    h(
      "p",
      {},
      "Deleted messages and the earlier text of edited ones will be gone from the disk, ",
      "and none of this thread's deletions can be undone.",
    ),
    h(
      "p",
      {},
      "What repeats them stays: a reply, its tool calls and their results, a summary, or the title. ",
      "To be rid of a tool call, delete its reply first.",
    ),
    talk.thread.case && h("p", {}, "The thread also keeps the input and the prompt that it took from the project."),
    field("Title", input("title", title, { required: true }), "Change it if it gives the old words away."),
  ];
  dialog("Erase what was deleted or edited?", content, { verb: "Erase", isGrave: true, submit });
}

/** @param {Conversation} talk @param {HTMLElement} anchor */
function threadMenu(talk, anchor) {
  const { title, folder, canUndo } = talk.thread;
  const rename = () =>
    dialog("Rename the thread", field("Title", input("title", title, { required: true })), {
      submit: (values) => talk.change("rename", { title: values.title }),
    });
  const folders = known.folders.map((it) => /** @type {Choice} */ ([String(it.id), it.name]));
  const file = () =>
    dialog("Move the thread", field("Folder", select("folder", [["", "None"], ...folders], String(folder))), {
      verb: "Move",
      submit: (values) => talk.change("file", { folder: Number(values.folder) || null }),
    });
  const download = async () => {
    const href = URL.createObjectURL(
      new Blob([JSON.stringify(await talk.ask("GET export"), null, 2)], { type: "application/json" }),
    );
    h("a", { href, download: `${title}.json` }).click();
    URL.revokeObjectURL(href);
  };
  const remove = async () => {
    const remembered = await offerToErase({ of: "thread", thread: talk.id });
    const submit = async () => {
      await remembered.along(() => talk.ask("DELETE"));
      messageDraft(talk.id).set("");
    };
    const words = h("p", {}, `“${title}” and all its branches will be gone for good.`);
    dialog("Delete the thread?", [words, remembered.list], { verb: "Delete", isGrave: true, submit });
  };
  menu(anchor, [
    ["Rename", rename],
    ["Move to a folder", file],
    canUndo && ["Undo the last deletion", () => talk.change("restore")],
    ["Erase what was deleted or edited", () => eraseOldWords(talk)],
    ["Export as JSON", download],
    ["Delete the thread", remove],
  ]);
}

/** @param {Conversation} talk @param {HTMLElement} anchor */
function branchMenu(talk, anchor) {
  const entry = (/** @type {Turn} */ leaf) => [
    h("span", "mark", leaf.id === talk.thread.active && icon("check")),
    h("b", {}, speaker(leaf)),
    talk.standing(leaf) && badge(talk.standing(leaf)),
    h("span", "faint clipped", leaf.content.slice(0, 80)),
  ];
  menu(
    anchor,
    talk.leaves.map((leaf) => [entry(leaf), () => talk.change("switch", { node: leaf.id })]),
  );
}

/** What ties a case's thread to its suite. @param {Conversation} talk */
function caseStrip(talk) {
  const link = talk.thread.case;
  if (!link) return [];
  const isEdited = talk.root.content !== link.prompt;
  // Of several chosen models, the one whose reply is shown.
  const shownModel = () => {
    const shown = talk.path().findLast((node) => node.reply)?.reply?.model;
    return (
      talk.thread.models.find((it) => it.provider === shown?.provider && it.model === shown.model) ??
      talk.thread.models[0]
    );
  };
  return [
    h(
      "span",
      "grow",
      "Graded by ",
      h("a", { href: `#/runs/${encodeURIComponent(link.suite)}` }, link.suite),
      ` · ${link.path ?? `v${link.version}`}${isEdited ? ", edited" : ""}`,
    ),
    isEdited
      ? button(link.path ? "Save to its file" : "Save as the next version", () => savePrompt(talk), {
          class: "primary",
        })
      : button([icon("play"), "Run the suite"], () => runDialog(link.suite, link.version, shownModel())),
  ];
}

/** Brings back the edit or the summary that was being typed before a reload. @param {Conversation} talk */
function reopenInterruptedDialog(talk) {
  if (document.querySelector("dialog")) return;
  const typedEdit = openEdit(talk.id).get();
  const edited = talk.nodes.get(typedEdit?.node ?? -1);
  const typedSummary = openSummary(talk.id).get();
  if (edited) edit(talk, edited, typedEdit?.text);
  else if (typedSummary) summaryDialog(talk, typedSummary.nodes, { proposal: typedSummary.summary, fallback: null });
}

/** @type {Page} */
export async function threadPage([id], signal) {
  const talk = new Conversation(Number(id), signal);
  await talk.load();
  on("known", () => known.threads.some((it) => it.id === talk.id) || location.replace("#/"), signal);

  const [title, branchCount, strip] = [h("h1", "clipped grow"), h("span", "faint"), h("div", "strip")];
  const branches = button(
    [icon("branch"), h("span", "wide-only", "Branches"), branchCount],
    (anchor) => branchMenu(talk, anchor),
    { class: "quiet", "aria-label": "Branches" },
  );
  const writing = composer(talk);
  const box = contextBox(talk, writing.draft);
  const panes = h(
    "div",
    "panes",
    h("section", { class: "talk", "aria-label": "Chat" }, strip, chat(talk), writing.element),
    graph(talk),
    box.element,
  );
  const toggle = (/** @type {"graph" | "context"} */ pane) => (/** @type {HTMLElement} */ anchor) => {
    anchor.ariaPressed = String(panes.classList.toggle(`shows-${pane}`));
    box.draw();
  };
  const showGraph = button("Graph", toggle("graph"), { class: "quiet graph-button", "aria-pressed": false });
  const showBox = button([icon("box"), h("span", "wide-only", "Context"), box.total], toggle("context"), {
    class: "quiet",
    "aria-label": "Context",
    "aria-pressed": false,
  });

  let stripState = "";
  talk.watch(() => {
    document.title = `${(title.textContent = talk.thread.title)} · promptmgr`;
    branchCount.textContent = String(talk.leaves.length);
    const state = JSON.stringify([talk.thread.case, talk.nodes.get(0)?.content]);
    if (state !== stripState) redraw(strip, caseStrip(talk));
    stripState = state;
  });
  on("shown", () => reopenInterruptedDialog(talk), signal);
  signal.addEventListener("abort", () => (document.title = "promptmgr studio"));
  return h(
    "div",
    "page",
    bar(
      title,
      branches,
      showGraph,
      showBox,
      iconButton("more", "Thread menu", (anchor) => threadMenu(talk, anchor)),
    ),
    panes,
  );
}
