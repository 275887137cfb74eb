// The profile, a folder's doc and the bank, as the settings and a folder's page show them.

import { badge, button, h, iconButton, prose, redraw } from "./dom.mjs";
import { offerToErase, offerToEraseTwins } from "./forgetting.mjs";
import { area, field, input, plainly, select } from "./forms.mjs";
import { dialog } from "./overlay.mjs";
import { ask, coalesced, follow, known } from "./server.mjs";
import { parsed, tagsOf, when } from "./words.mjs";

const BATCH = 30;

/** @param {string} name @param {Sheet} sheet @param {(edited: object) => Promise<Offspring[]>} save */
export function sheetView(name, { version, data, html }, save) {
  const editor = () => field("JSON", area("data", JSON.stringify(data, null, 2), { rows: 16, class: "code" }));
  const edit = () =>
    dialog(`Edit the ${name}`, editor(), {
      isWide: true,
      submit: (values) => save({ version, data: parsed(values.data) }).then(offerToEraseTwins),
    });
  const content = html
    ? prose(html)
    : h("p", "faint", "Nothing yet. It fills in as you chat, or you can write it yourself.");
  return h(
    "div",
    "sheet",
    content,
    h("div", "row", button(`Edit the ${name}`, edit), h("span", "faint", `version ${version}`)),
  );
}

/** @param {Partial<Hit>} memory */
const memoryFields = ({ text, tags = [], confidence = "medium" }) => [
  field("Text", area("text", text, { required: true, rows: 3 })),
  field("Tags", input("tags", tags.join(", "), { placeholder: "Separated by commas" })),
  field("Confidence", select("confidence", plainly(["low", "medium", "high"]), confidence)),
];

/** @param {object} place */
const addMemory = (place) =>
  dialog("Add a memory", memoryFields({}), {
    submit: (values) => ask("POST /studio/memories", { ...values, tags: tagsOf(values.tags), ...place }),
  });

/** @param {Hit} memory @param {MemoryEdit} edit */
const change = ({ id }, edit) => ask(`PATCH /studio/memories/${id}`, edit);

/** @param {Hit} memory */
async function editMemory(memory) {
  const repeats = await offerToErase({ of: "memory", memory: memory.id });
  const [fields, offer] = [memoryFields(memory), h("div", { hidden: true }, repeats.list)];
  fields[0].addEventListener("input", () => (offer.hidden = false));
  const submit = async (/** @type {Record<string, string>} */ { text, tags, confidence }) => {
    const save = () => change(memory, { text, tags: tagsOf(tags), confidence: /** @type {Confidence} */ (confidence) });
    await (text === memory.text ? save() : repeats.along(save));
  };
  dialog("Edit the memory", [fields, offer], { submit });
}

/** @param {Hit} memory */
async function deleteMemory(memory) {
  const repeats = await offerToErase({ of: "memory", memory: memory.id });
  const submit = () => repeats.along(() => change(memory, { status: "deleted" }));
  if (!repeats.hasAny) return submit();
  dialog("Delete the memory?", [h("p", {}, `“${memory.text}”`), repeats.list], {
    verb: "Delete",
    isGrave: true,
    submit,
  });
}

/** @param {Hit} memory */
async function eraseMemory(memory) {
  const repeats = await offerToErase({ of: "memory", memory: memory.id });
  const words = h(
    "p",
    {},
    `“${memory.text}” will be gone from the disk. The threads in which it was said stay as they are.`,
  );
  const submit = () => repeats.along(() => {}, [{ type: "memory", id: memory.id }]);
  dialog("Erase the memory for good?", [words, repeats.list], { verb: "Erase", isGrave: true, submit });
}

/** @param {Hit} memory */
function row(memory) {
  const { text, tags, folder, status, confidence, sources, updatedAt, embeddedBy } = memory;
  const notes = [
    known.folders.find((it) => it.id === folder)?.name ?? "You",
    `${confidence} confidence`,
    when(updatedAt),
    embeddedBy && `embedded by ${embeddedBy.model}`,
  ];
  const threads = known.threads.filter((thread) => sources.some((source) => source.thread === thread.id));
  const from = threads.map((thread) => [" · ", h("a", { href: `#/thread/${thread.id}` }, thread.title)]);
  const flip =
    status === "active"
      ? iconButton("trash", "Delete", () => deleteMemory(memory))
      : [
          iconButton("undo", "Restore", () => change(memory, { status: "active" })),
          iconButton("trash", "Erase for good", () => eraseMemory(memory)),
        ];
  const words = h(
    "div",
    "grow",
    h(
      "div",
      {},
      text,
      tags.map((tag) => [" ", badge(tag, "tag")]),
    ),
    h("small", {}, notes.filter(Boolean).join(" · "), from),
  );
  return h(
    "div",
    "row memory",
    words,
    iconButton("edit", "Edit", () => editMemory(memory)),
    flip,
  );
}

/** @param {number | null} folder without one, all memories @param {AbortSignal} signal */
export async function bankView(folder, signal) {
  const [list, place] = [h("div", "list"), folder ? { scope: "folder", folder } : {}];
  let limit = BATCH;
  const load = coalesced(async () => {
    const params = new URLSearchParams(
      Object.entries({ query: query.value, status: status.value, limit, ...place }).map(([key, value]) => [
        key,
        String(value),
      ]),
    );
    /** @type {MemoryList} */
    const { hits, total } = await ask(`GET /studio/memories?${params}`);
    const nothing = query.value
      ? "No memory matches."
      : status.value === "active"
        ? "No memories yet. They are noted as you chat."
        : "None.";
    redraw(
      list,
      hits.map(row),
      !total && h("p", "faint", nothing),
      total > limit && button(`Show more of the ${total}`, () => ((limit *= 2), load()), { class: "link" }),
    );
  });
  /** @type {HTMLInputElement} */
  const query = h("input", {
    type: "search",
    class: "grow",
    placeholder: "Search memories",
    "aria-label": "Search memories",
    oninput: load,
  });
  /** @type {HTMLSelectElement} */
  const status = select("status", plainly(["active", "superseded", "deleted"]), "active", {
    "aria-label": "Status",
    onchange: load,
  });
  await follow(["memories"], load, signal);
  return h(
    "div",
    "stack",
    h(
      "div",
      "row wraps",
      query,
      status,
      button("Add a memory", () => addMemory(place)),
    ),
    list,
  );
}
