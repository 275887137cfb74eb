// Takes a branch or a prompt back into the project.

import { h, redraw, worded } from "./dom.mjs";
import { changes } from "./evidence.mjs";
import { area, field, input, onChange, plainly, select, tick } from "./forms.mjs";
import { dialog, toast } from "./overlay.mjs";
import { ask } from "./server.mjs";
import { tagsOf } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @param {Conversation} talk @param {Turn} reply */
export async function saveCase(talk, reply) {
  /** @type {Suite[]} */
  const suites = await ask("GET /studio/suites");
  const [given, caveat] = [area("input", "", { required: true, rows: 6 }), h("p", "faint")];
  const editWarning = h("p", "problem");
  let isConversation = false;
  const fill = async (/** @type {HTMLSelectElement} */ { value }) => {
    /** @type {CaseDraft} */
    const draft = await ask("POST /studio/case-drafts", { thread: talk.id, reply: reply.id, suite: value });
    given.value = draft.input;
    isConversation = draft.isConversation;
    redraw(caveat, isConversation ? worded("the conversation so far becomes the case's `messages`.") : draft.caveat);
    redraw(editWarning, draft.editWarning);
  };
  const suite = onChange(select("suite", plainly(suites.map((it) => it.id)), talk.thread.case?.suite), fill);
  await fill(suite);
  const submit = async (/** @type {Record<string, string>} */ { suite, caseId, input, expected, tags }) => {
    /** @type {TypedCase} */
    const typed = { suite, caseId, input, isConversation, expected, tags: tagsOf(tags) };
    /** @type {SavedCase} */
    const saved = await ask("POST /studio/cases", typed);
    toast([`added \`${saved.caseId}\` at ${saved.place}`, ...saved.warnings].join("; "), {
      isError: saved.warnings.length > 0,
    });
  };
  const fields = [
    field("Suite", suite),
    field("Id", input("caseId", "", { placeholder: "The next free one" })),
    field("Tags", input("tags", "", { placeholder: "Separated by commas" })),
    field("Input", given),
    caveat,
    editWarning,
    field(
      "Expected",
      area("expected", reply.content, { rows: 6 }),
      "Correct it if the reply is wrong, or empty it to review the case later.",
    ),
  ];
  dialog("Save as a case", fields, { verb: "Add the case", isWide: true, submit });
}

/** @param {PromptPreview} preview @param {boolean} dropsOtherEdits */
function aboutOtherEdits({ hasOtherEdits, hasConflict }, dropsOtherEdits) {
  if (!hasOtherEdits) return null;
  if (dropsOtherEdits) return h("p", "problem", "What has been edited in the project since the run is left out.");
  if (hasConflict)
    return h(
      "p",
      "problem",
      "The same lines have been edited in the project since the run. Take those edits into the thread, or drop them.",
    );
  return h("p", {}, "The prompt has been edited in the project since the run. Those edits are kept, beside yours.");
}

/** @param {Conversation} talk */
function aboutOtherPrompts(talk) {
  const words = "The reply that you see answered another text than this.";
  if (talk.path().some((node) => talk.earlierPrompt(node) !== null))
    return h("p", "problem", `${words} To save that one, choose “Use its prompt” first.`);
  return talk.path().some((node) => node.reply?.isPromptErased) && h("p", "problem", words);
}

/** @param {Conversation} talk */
export async function savePrompt(talk) {
  const link = talk.thread.case;
  /** @type {Suite[]} */
  const suites = link?.path ? [] : await ask("GET /studio/suites");
  const promptIds = [...new Set(suites.flatMap((it) => it.promptId ?? []))];
  if (!link?.path && !promptIds.length)
    throw new Error("no suite has a `promptId`, so there are no versions to add to");
  const [prompts, part] = [
    select("promptId", plainly(promptIds), link?.promptId),
    select("part", plainly(["patch", "minor", "major"]), "minor"),
  ];
  let dropsOtherEdits = false;
  /** @returns {PromptOrder} */
  const order = () => ({
    thread: talk.id,
    promptId: link?.path ? null : prompts.value,
    part: part.value,
    dropsOtherEdits,
  });
  const outcome = h("div", "stack");
  const drop = tick("Drop those edits, and write the thread's text as it is", false, (isOn) => {
    dropsOtherEdits = isOn;
    return draw();
  });
  const draw = async () => {
    /** @type {PromptPreview} */
    const preview = await ask("POST /studio/prompt-previews", order());
    redraw(
      outcome,
      aboutOtherEdits(preview, dropsOtherEdits),
      preview.hasOtherEdits && drop,
      changes(`The change from ${preview.path}`, preview.changes),
    );
  };
  onChange(prompts, draw);
  await draw();
  const submit = async () => {
    /** @type {SavedPrompt} */
    const saved = await ask("POST /studio/prompts", order());
    toast(`wrote \`${saved.path}\``);
  };
  const warning = aboutOtherPrompts(talk);
  if (link?.path)
    return dialog("Save to its file", [warning, outcome], { verb: "Write the file", isWide: true, submit });
  const fields = [
    warning,
    h("p", "faint", "This writes a new file beside the other versions, and runs then use it."),
    field("Prompt", prompts),
    field("Raise", part),
    outcome,
  ];
  dialog("Save as the next version", fields, { verb: "Write the version", isWide: true, submit });
}
