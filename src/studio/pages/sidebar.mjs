// Folders and threads, and the way to the other pages.

import { button, h, icon, iconButton, redraw, remembered } from "./dom.mjs";
import { field, input } from "./forms.mjs";
import { dialog, menu } from "./overlay.mjs";
import { ask, known, loadLibrary, on } from "./server.mjs";

const MAX_LISTED = 300;

/** @param {string} kind @param {string} line @param {unknown} [body] */
export async function createAndOpen(kind, line, body) {
  const id = await ask(line, body);
  await loadLibrary();
  location.hash = `#/${kind}/${id}`;
}

/** @param {number | null} folder */
export const newThread = (folder) => createAndOpen("thread", "POST /studio/threads", { folder });

function newFolder() {
  const submit = (/** @type {Record<string, string>} */ { name }) =>
    createAndOpen("folder", "POST /studio/folders", { name });
  dialog("New folder", field("Name", input("name", "", { required: true })), { verb: "Create", submit });
}

function importThread() {
  /** @type {HTMLInputElement} */
  const picker = h("input", {
    type: "file",
    accept: ".json",
    onchange: () => picker.files?.length && createAndOpen("thread", "POST /studio/import", picker.files[0]),
  });
  picker.click();
}

/** @param {HTMLElement} anchor */
function chooseTheme(anchor) {
  const use = (/** @type {string} */ theme) => () =>
    remembered("theme").set((document.documentElement.dataset.theme = theme));
  menu(anchor, [
    ["Light", use("light")],
    ["Dark", use("dark")],
    ["As the system", use("")],
  ]);
}

/** @param {string} href @param {Child} label @param {RegExp} [pages] that belong to it too */
const link = (href, label, pages) =>
  h("a", { href, "aria-current": location.hash === href || pages?.test(location.hash) ? "page" : null }, label);

export function sidebar() {
  const [list, pages] = [h("nav", { class: "threads", "aria-label": "Threads" }), h("nav", { "aria-label": "Pages" })];
  const filter = h("input", {
    type: "search",
    placeholder: "Find a thread",
    "aria-label": "Find a thread",
    oninput: draw,
  });
  let drawn = "";

  function draw() {
    // A redraw between the press and the release would swallow a click.
    const state = JSON.stringify([
      location.hash,
      filter.value,
      known.folders.map((it) => [it.id, it.name]),
      known.threads.map((it) => [it.id, it.title, it.folder]),
    ]);
    if (state === drawn) return;
    drawn = state;
    const found = known.threads.filter(({ title }) => title.toLowerCase().includes(filter.value.toLowerCase()));
    const threadsIn = (/** @type {number | null} */ folder) =>
      found
        .filter((it) => it.folder === folder)
        .slice(0, MAX_LISTED)
        .map((it) => link(`#/thread/${it.id}`, h("span", {}, it.title)));
    const group = (/** @type {Folder} */ { id, name }) =>
      h(
        "div",
        "group",
        h(
          "div",
          "row",
          link(`#/folder/${id}`, [icon("folder"), h("span", {}, name)]),
          iconButton("add", `New chat in ${name}`, () => newThread(id)),
        ),
        threadsIn(id),
      );
    redraw(
      list,
      known.folders.map(group),
      threadsIn(null),
      !found.length &&
        h("p", "faint", filter.value ? "No thread has that in its title." : "Your threads will be listed here."),
    );
    redraw(
      pages,
      link("#/runs", [icon("runs"), "Runs"], /^#\/(runs?|compare|live|gate|label)\b/),
      link("#/traces", [icon("branch"), "Traces"], /^#\/traces/),
      h(
        "div",
        "row",
        link("#/settings/providers", [icon("settings"), "Settings"], /^#\/settings/),
        iconButton("theme", "Theme", chooseTheme),
      ),
    );
  }

  on("known", draw);
  const brand = h(
    "a",
    { class: "brand", href: "#/" },
    h("img", { src: "/icon.svg", alt: "" }),
    h("b", {}, "promptmgr"),
    h("span", "faint", known.setup.project?.name),
  );
  const more = iconButton("more", "More to create", (anchor) =>
    menu(anchor, [
      ["New folder", newFolder],
      ["Import a thread", importThread],
    ]),
  );
  const create = button([icon("add"), "New chat"], () => newThread(null), { class: "grow", title: "Alt+N" });
  const warning = h("a", { class: "warning", href: "#/settings/memory" }, "The memory writer failed");
  const warn = () => (warning.hidden = !known.setup.writerFault || !known.setup.settings.memory.enabled);
  warn();
  on("setup", warn);
  return h("aside", "sidebar", brand, h("div", "row", create, more), filter, list, warning, pages);
}
