// Starts the studio, and shows the page that the address names.

import { livePage } from "./live.mjs";
import { comparePage, runPage } from "./run.mjs";
import { bar, button, empty, h, remembered, worded } from "./dom.mjs";
import { folderPage } from "./folder.mjs";
import { gatePage } from "./gate.mjs";
import { labellingPage } from "./labelling.mjs";
import { toast } from "./overlay.mjs";
import { runsPage } from "./runs.mjs";
import { connect, known, offeredModels, on, tell } from "./server.mjs";
import { settingsPage } from "./settings.mjs";
import { newThread, sidebar } from "./sidebar.mjs";
import { threadPage } from "./thread.mjs";
import { tracesPage } from "./traces.mjs";

/** @type {Page} */
async function homePage() {
  const start = offeredModels().length
    ? button("Start a chat", () => newThread(null), { class: "primary" })
    : h("a", { class: "button primary", href: "#/settings/providers" }, "Add a provider");
  const runs = known.setup.project && h("a", { class: "button", href: "#/runs" }, "Look at your runs");
  const words =
    "Ask several models at once, branch from any message, and see exactly what is sent. A failing case opens here as a conversation.";
  return h("div", "page", bar(), empty("A workbench for prompts", words, start, runs));
}

/** @type {Record<string, Page>} */
const PAGES = {
  thread: threadPage,
  folder: folderPage,
  runs: runsPage,
  run: runPage,
  compare: comparePage,
  gate: gatePage,
  label: labellingPage,
  live: livePage,
  traces: tracesPage,
  settings: settingsPage,
};

const main = h("main", { tabindex: -1 });
let visit = new AbortController();

async function show() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const [name, ...parts] = location.hash.slice(2).split("/");
  const failed = (/** @type {Error} */ error) =>
    h(
      "div",
      "page",
      bar(),
      empty("This cannot be shown", worded(error.message), h("a", { class: "button", href: "#/" }, "Go to the start")),
    );
  document.body.classList.remove("has-drawer");
  tell("known");
  const page = await (async () =>
    (Object.hasOwn(PAGES, name) ? PAGES[name] : homePage)(parts.map(decodeURIComponent), signal))().catch(failed);
  if (signal.aborted) return;
  main.replaceChildren(page);
  tell("shown");
}

// The token has become a cookie, and should not stay in sight.
history.replaceState(null, "", `/${location.hash}`);
document.documentElement.dataset.theme = remembered("theme").get();
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason?.message ?? String(event.reason), { isError: true });
});
addEventListener("hashchange", show);
addEventListener("keydown", (event) => {
  if (event.altKey && event.key === "n" && !document.querySelector("dialog")) {
    event.preventDefault();
    newThread(null);
  } else if (event.key === "Escape") document.body.classList.remove("has-drawer");
});
on("trouble", (/** @type {NewsOf<"trouble">} */ { message }) => toast(message, { isError: true }));

await connect();
const shade = h("div", { class: "shade", onclick: () => document.body.classList.remove("has-drawer") });
const skip = button("Skip to the page", () => main.focus(), { class: "skip" });
document.body.append(
  skip,
  sidebar(),
  shade,
  main,
  h("div", { class: "offline", role: "status" }, "Reconnecting to the studio…"),
);
await show();
