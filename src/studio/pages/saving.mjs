// Takes a branch or a prompt back into the project.

import { h } from "./dom.mjs";
import { area, field, input, onChange, plainly, select } from "./forms.mjs";
import { dialog, toast } from "./overlay.mjs";
import { ask } from "./server.mjs";
import { tagsOf } from "./words.mjs";
/** @import { Conversation } from "./conversation.mjs" */

/** @param {Conversation} talk @param {Turn} reply */
export async function saveCase(talk, reply) {
  /** @type {Suite[]} */
  const suites = await ask("GET /studio/suites");
  const turns = talk
    .path(reply.id)
    .filter((node) => node.type === "user")
    .map((node) => node.content);
  const [given, caveat] = [area("input", "", { required: true }), h("p", "faint")];
  const fill = (/** @type {HTMLSelectElement} */ { value }) => {
    const hasFlow = suites.find((it) => it.id === value)?.hasFlow;
    const isOwnInput = talk.thread.case?.suite === value && turns.length === 1;
    given.value = hasFlow && !isOwnInput ? JSON.stringify({ turns }, null, 2) : (turns.at(-1) ?? "");
    caveat.textContent = hasFlow
      ? "The suite's flow may check another value than this reply."
      : turns.length > 1
        ? "A case of this suite is one exchange, so the earlier ones are left out."
        : "";
  };
  const suite = onChange(select("suite", plainly(suites.map((it) => it.id)), talk.thread.case?.suite), fill);
  fill(suite);
  const submit = async (/** @type {Record<string, string>} */ values) => {
    /** @type {{ caseId: string, place: string, warnings: string[] }} */
    const saved = await ask("POST /studio/cases", { ...values, tags: tagsOf(values.tags) });
    toast([`added \`${saved.caseId}\` at ${saved.place}`, ...saved.warnings].join("; "), {
      isError: saved.warnings.length > 0,
    });
  };
  const fields = [
    field("Suite", suite),
    field("Id", input("caseId", "", { placeholder: "The next free one" })),
    field("Tags", input("tags", "", { placeholder: "Separated by commas" })),
    field("Input", given),
    field(
      "Expected",
      area("expected", reply.content, { rows: 6 }),
      "Correct it if the reply is wrong, or empty it to review the case later.",
    ),
    caveat,
  ];
  dialog("Save as a case", fields, { verb: "Add the case", isWide: true, submit });
}

/** @param {Conversation} talk */
const warnOfOtherText = (talk) =>
  talk.path().some((node) => talk.earlierPrompt(node) !== undefined) &&
  h("p", "problem", "The reply that you see answered another text than this. To save that one, choose “Use its prompt” first.");

/** @param {Conversation} talk @param {string} path */
function savePromptFile(talk, path) {
  const submit = async () => {
    await ask("POST /studio/prompt-files", { thread: talk.id });
    toast(`wrote \`${path}\``);
  };
  const fields = [warnOfOtherText(talk), h("p", "faint", `This replaces the text of ${path}.`)];
  dialog("Save to its file", fields, { verb: "Write the file", submit });
}

/** @param {Conversation} talk */
export async function savePrompt(talk) {
  if (talk.thread.case?.path) return savePromptFile(talk, talk.thread.case.path);
  /** @type {Suite[]} */
  const suites = await ask("GET /studio/suites");
  const promptIds = [...new Set(suites.flatMap((it) => it.promptId ?? []))];
  if (!promptIds.length) throw new Error("no suite has a `promptId`, so there are no versions to add to");
  const submit = async (/** @type {Record<string, string>} */ values) => {
    /** @type {{ path: string }} */
    const saved = await ask("POST /studio/prompts", { thread: talk.id, ...values });
    toast(`wrote \`${saved.path}\``);
  };
  const prompts = select(
    "promptId",
    plainly(promptIds),
    talk.thread.case?.promptId,
  );
  const link = talk.thread.case;
  const latest = suites.find((it) => it.promptId === link?.promptId)?.versions.at(-1);
  const fields = [
    link &&
      latest !== link.version &&
      h(
        "p",
        "problem",
        `This text comes from v${link.version}, so the new version will lack what has changed up to v${latest}.`,
      ),
    warnOfOtherText(talk),
    h("p", "faint", "This writes a new file beside the other versions, and runs then use it."),
    field("Prompt", prompts),
    field("Raise", select("part", plainly(["patch", "minor", "major"]), "minor")),
  ];
  dialog("Save as the next version", fields, { verb: "Write the version", submit });
}
