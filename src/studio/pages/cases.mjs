// A list of cases with filters, which has only the rows in sight in the document, and one case in full.

import { badge, button, empty, h, icon, redraw } from "./dom.mjs";
import { appSample, findings, turn } from "./evidence.mjs";
import { ask } from "./server.mjs";
import { createAndOpen } from "./sidebar.mjs";
import { asText } from "./words.mjs";

const ROW = 36;

/** @param {string} run @param {string} key @param {boolean} [canOpen] */
export async function caseView(run, key, canOpen = true) {
  /** @type {CaseDetail} */
  const { prompt, expected, samples, telling, canBeThread } = await ask(`GET /studio/runs/${run}/cases/${key}`);
  const view = h("div", "stack");
  const draw = (/** @type {number} */ shown) => {
    const { outcome, messages, verdict, app } = samples[shown];
    const tab = (/** @type {Sample} */ it, /** @type {number} */ at) =>
      button([h("i", `dot ${it.outcome}`), at + 1], () => draw(at), {
        "aria-pressed": at === shown,
        "aria-label": `Sample ${at + 1}`,
      });
    const open =
      canOpen &&
      canBeThread &&
      button(
        [icon("branch"), "Open as a thread"],
        () => createAndOpen("thread", `POST /studio/runs/${run}/cases/${key}`),
        { class: "primary" },
      );
    redraw(
      view,
      h("div", "row", badge(outcome), h("span", "grow"), open),
      samples.length > 1 && h("div", "siblings", samples.map(tab)),
      findings(verdict),
      prompt && h("details", "tool", h("summary", {}, "System prompt"), h("pre", {}, prompt)),
      app ? appSample(app, messages) : messages.map(turn),
      expected !== null && turn({ role: "expected", content: asText(expected) }),
    );
  };
  draw(telling ?? 0);
  return view;
}

/**
 * @param {CaseRow[]} rows
 * @param {(row: CaseRow) => Promise<Child>} describe
 * @param {string} [nothing] what to say where there is no row
 */
export function caseBrowser(rows, describe, nothing = "No case matches.") {
  const [inside, chips, detail] = [
    h("div", "rows"),
    h("div", "siblings"),
    h("div", "scroller detail", empty("Pick a case", "Its conversation and its findings show here.")),
  ];
  const list = h("div", { class: "scroller", tabindex: 0, role: "listbox", "aria-label": "Cases" }, inside);
  const query = h("input", {
    type: "search",
    placeholder: "Filter by id or tag",
    "aria-label": "Filter by id or tag",
    oninput: filter,
  });
  let [shown, outcome, chosen, range] = [rows, "", /** @type {CaseRow | undefined} */ (undefined), ""];

  /** @param {CaseRow | undefined} row */
  async function choose(row) {
    if (!row) return;
    chosen = row;
    draw(true);
    const content = await describe(row);
    if (chosen !== row) return;
    const back = button([icon("back"), "Cases"], () => element.classList.remove("shows-detail"), {
      class: "quiet narrow-only",
    });
    redraw(detail, h("div", "stack", h("div", "row", back, h("h2", "clipped", row.id ?? row.key)), content));
    element.classList.add("shows-detail");
  }

  /** @param {boolean} [hasChanged] */
  function draw(hasChanged) {
    const first = Math.max(0, Math.floor(list.scrollTop / ROW / 10) * 10 - 10);
    const last = first + Math.ceil(innerHeight / ROW) + 30;
    if (!hasChanged && range === `${first} ${last}`) return;
    range = `${first} ${last}`;
    inside.style.height = `${shown.length * ROW}px`;
    inside.style.paddingTop = `${first * ROW}px`;
    const line = (/** @type {CaseRow} */ row) =>
      h(
        "div",
        { role: "option", id: `case-${row.key}`, "aria-selected": row === chosen, onclick: () => choose(row) },
        badge(row.outcome),
        h("span", "clipped", row.id ?? row.key),
        h("span", "faint clipped grow", row.note),
      );
    redraw(inside, shown.slice(first, last).map(line), !shown.length && h("p", "faint", nothing));
    if (chosen) list.setAttribute("aria-activedescendant", `case-${chosen.key}`);
  }

  function filter() {
    const words = query.value.toLowerCase();
    shown = rows.filter(
      (row) =>
        (!outcome || row.outcome === outcome) && `${row.id ?? row.key} ${row.note}`.toLowerCase().includes(words),
    );
    const groups = [...Map.groupBy(rows, (row) => row.outcome)].map(
      ([name, group]) => /** @type {const} */ ([name, group.length]),
    );
    const chip = (/** @type {readonly [string, number]} */ [name, number]) =>
      button(`${name || "all"} ${number.toLocaleString("en")}`, () => ((outcome = name), filter()), {
        "aria-pressed": outcome === name,
      });
    redraw(chips, [/** @type {const} */ (["", rows.length]), ...groups].map(chip));
    list.scrollTop = 0;
    draw(true);
  }

  list.addEventListener("scroll", () => draw());
  list.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const at = Math.max(0, (chosen ? shown.indexOf(chosen) : -1) + step);
    list.scrollTop = Math.min(Math.max(list.scrollTop, (at + 1) * ROW - list.clientHeight), at * ROW);
    choose(shown[at]);
  });
  const element = h("div", "browser", h("div", "listing", h("div", "stack", query, chips), list), detail);
  filter();
  if (innerWidth > 820) choose(rows.find((row) => row.outcome !== "pass") ?? rows[0]);
  return element;
}
