// A list of cases with filters, which has only the rows in sight in the document.

import { badge, button, empty, h, icon, redraw, withCode } from "./dom.mjs";

const ROW = 36;

/**
 * @template {CaseRow} Row
 * @param {Row[]} rows
 * @param {(row: Row) => Promise<Child>} describe
 * @param {object} [options]
 * @param {string} [options.first] the key of the case to show at first
 * @param {Child} [options.overview] is shown at first otherwise
 * @param {string} [options.nothing] what to say while there are no rows at all
 */
export function caseBrowser(rows, describe, { first, overview, nothing = "No cases." } = {}) {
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
    oninput: filterFromTheTop,
  });
  let [shown, outcome, chosen, range] = [rows, "", /** @type {Row | undefined} */ (undefined), ""];

  /** @type {Map<Row, HTMLElement>} */
  let lines = new Map();

  /** @param {string} title @param {Child} content */
  function show(title, content) {
    const back = button([icon("back"), "Cases"], () => element.classList.remove("shows-detail"), {
      class: "quiet narrow-only",
    });
    redraw(detail, h("div", "stack", h("div", "row", back, h("h2", "clipped", title)), content));
    element.classList.add("shows-detail");
  }

  function showOverview() {
    chosen = undefined;
    draw(true);
    show("Scores and labels", overview);
  }

  /** @param {Row | undefined} row */
  async function choose(row) {
    if (!row) return;
    chosen = row;
    draw(true);
    const content = await describe(row);
    if (chosen === row) show(row.name, content);
  }

  /** @param {boolean} [hasChanged] */
  function draw(hasChanged) {
    const start = Math.max(0, Math.floor(list.scrollTop / ROW / 10) * 10 - 10);
    const last = start + Math.ceil(innerHeight / ROW) + 30;
    if (!hasChanged && range === `${start} ${last}`) return;
    range = `${start} ${last}`;
    inside.style.height = `${shown.length * ROW}px`;
    inside.style.paddingTop = `${start * ROW}px`;
    const line = (/** @type {Row} */ row) =>
      h(
        "div",
        { role: "option", id: `case-${row.key}`, onclick: () => choose(row) },
        badge(row.outcome),
        h("span", "clipped", row.name),
        h("span", "faint clipped grow", withCode(row.note)),
      );
    // Rows that stay are not drawn anew, which would swallow a click while a run adds more.
    const inSight = shown.slice(start, last);
    lines = new Map(inSight.map((row) => [row, lines.get(row) ?? line(row)]));
    for (const [row, it] of lines) it.ariaSelected = String(row === chosen);
    const wanted = [...lines.values()];
    const hasOnlyGrown = inside.children.length > 0 && [...inside.children].every((it, at) => it === wanted[at]);
    if (hasOnlyGrown) inside.append(...wanted.slice(inside.children.length));
    else redraw(inside, wanted, !shown.length && h("p", "faint", rows.length ? "No case matches." : nothing));
    if (chosen) list.setAttribute("aria-activedescendant", `case-${chosen.key}`);
  }

  function filter() {
    const words = query.value.toLowerCase();
    shown = rows.filter(
      (row) =>
        (!outcome || row.outcome === outcome) &&
        `${row.name} ${row.note} ${row.tags?.join(" ") ?? ""}`.toLowerCase().includes(words),
    );
    const groups = [...Map.groupBy(rows, (row) => row.outcome)].map(
      ([name, group]) => /** @type {const} */ ([name, group.length]),
    );
    const chip = (/** @type {readonly [string, number]} */ [name, number]) =>
      button(`${name || "all"} ${number.toLocaleString("en")}`, () => ((outcome = name), filterFromTheTop()), {
        "aria-pressed": outcome === name,
      });
    redraw(chips, [/** @type {const} */ (["", rows.length]), ...groups].map(chip));
    draw(true);
  }

  function filterFromTheTop() {
    list.scrollTop = 0;
    filter();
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
  const controls = h("div", "stack", overview && button("Scores and labels", showOverview), query, chips);
  const element = h("div", "browser", h("div", "listing", controls, list), detail);
  filter();
  const wanted = rows.find((row) => row.key === first);
  const hasRoom = innerWidth > 820;
  if (wanted) choose(wanted);
  else if (hasRoom && overview) showOverview();
  else if (hasRoom) choose(rows.find((row) => row.outcome !== "pass") ?? rows[0]);
  return {
    element,
    chosen: () => chosen,
    /** @param {Row[]} more */
    add(more) {
      for (const row of more) rows.push(row);
      filter();
    },
  };
}
