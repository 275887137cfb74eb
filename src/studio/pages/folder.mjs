// A folder's page: its prompt, its doc and its memories.

import { bar, button, h, icon, iconButton, redraw } from "./dom.mjs";
import { saveWhenLeft } from "./drafts.mjs";
import { area, field, input, numberInput, section } from "./forms.mjs";
import { bankView, sheetView } from "./memory.mjs";
import { dialog, menu } from "./overlay.mjs";
import { ask, known, on } from "./server.mjs";
import { newThread } from "./sidebar.mjs";

/** @type {Page} */
export async function folderPage([id], signal) {
  const find = () => known.folders.find((it) => it.id === Number(id));
  const first = find();
  if (!first) throw new Error("there is no such folder");
  const save = (/** @type {object} */ edit) => ask(`PATCH /studio/folders/${id}`, edit);
  const [title, doc] = [h("h1", "grow clipped"), h("div")];
  const top = (/** @type {string} */ name, /** @type {string} */ label) =>
    numberInput(label, "", { min: 0, max: 20 }, (value) => save({ [name]: value }));
  const controls = {
    systemPrompt: area("systemPrompt"),
    topKFolder: top("topKFolder", "Folder memories for each message"),
    topKUser: top("topKUser", "Your own memories for each message"),
  };
  let version = -1;

  const draw = () => {
    const folder = find();
    if (!folder) return location.replace("#/");
    title.textContent = folder.name;
    Object.entries(controls).forEach(
      ([name, control]) => control === document.activeElement || (control.value = Reflect.get(folder, name)),
    );
    if (version !== folder.doc.version)
      redraw(
        doc,
        sheetView("doc", folder.doc, (edited) => ask(`PUT /studio/folders/${id}/doc`, edited)),
      );
    version = folder.doc.version;
  };
  draw();
  saveWhenLeft(controls.systemPrompt, `folder ${id}`, (systemPrompt) => save({ systemPrompt }));
  on("known", draw, signal);

  const rename = () =>
    dialog("Rename the folder", field("Name", input("name", title.textContent, { required: true })), { submit: save });
  const words = h(
    "p",
    {},
    "Its threads stay, without a folder. Its doc is lost, and its memories move to the deleted ones.",
  );
  const remove = () =>
    dialog("Delete the folder?", words, {
      verb: "Delete",
      isGrave: true,
      submit: () => ask(`DELETE /studio/folders/${id}`),
    });
  const more = iconButton("more", "Folder menu", (anchor) =>
    menu(anchor, [
      ["Rename", rename],
      ["Delete the folder", remove],
    ]),
  );
  const sections = [
    section(
      "System prompt",
      "",
      field(
        "Unified system prompt",
        controls.systemPrompt,
        "The root of every new thread here. Left empty, the default from Settings is used.",
      ),
    ),
    section("Folder Doc", "Added to the context with a thread's first message.", doc),
    section(
      "Memories",
      "",
      field(controls.topKFolder.name, controls.topKFolder),
      field(controls.topKUser.name, controls.topKUser),
      await bankView(first.id, signal),
    ),
  ];
  return h(
    "div",
    "page",
    bar(
      title,
      button([icon("add"), "New chat here"], () => newThread(first.id)),
      more,
    ),
    h("div", "scroller", h("div", "column", sections)),
  );
}
