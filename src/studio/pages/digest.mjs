// The parts of a verdict or a comparison: alerts, scores, labels, and the pairs that a judge compared.

import { badge, h, labelled, table, withCode, worded } from "./dom.mjs";
import { namedText } from "./evidence.mjs";
import { withArrows } from "./words.mjs";

/** @type {Record<Preference, [words: string, tone: string]>} */
const PREFERENCES = {
  old: ["old is better", "fail"],
  new: ["new is better", "pass"],
  newbydefault: ["only new has an answer", "pass"],
  tie: ["tie", "tag"],
  equal: ["the same", "tag"],
  contradiction: ["the judge contradicted itself", "undecided"],
  lost: ["no verdict", "undecided"],
};

/** @param {Alert[]} all */
export const alerts = (all) =>
  all.map(({ blocks, text }) => h("p", blocks ? "problem" : "faint", worded(withArrows(text))));

/** @param {[string, string][]} lines */
export const figures = (lines) =>
  labelled(lines.map(([label, line]) => [label.replace(/^ +/, "\u2003"), withCode(withArrows(line))]));

/** @param {Matrix} matrix */
function matrixView({ columns, rows, is_whole }) {
  const cell = (/** @type {MatrixCell} */ { count, change, is_right, tone }) =>
    h(
      "td",
      count ? (is_right ? "right" : "wrong") : "faint",
      count,
      change && [" ", h("b", tone === "good" ? "wanted" : "got", change)],
    );
  const head = h(
    "tr",
    {},
    h("td", "faint", "expected ↓ given →"),
    columns.map((name) => h("th", { scope: "col" }, name)),
  );
  const body = rows.map(([name, cells]) => h("tr", {}, h("th", { scope: "row" }, name), cells.map(cell)));
  return [
    h("h3", {}, "Confusion matrix"),
    h("div", "sideways", h("table", "matrix", head, body)),
    !is_whole && h("p", "faint", "These are the labels with the most mistakes. The report has all."),
  ];
}

/** Nothing where the suite has no scores and no labels. @param {Overview} overview */
export const overviewView = ({ scores, macroF1, labels, matrix }) =>
  (scores.length > 0 || macroF1) &&
  h(
    "div",
    "stack overview",
    figures(scores),
    macroF1 && [
      h("h3", {}, "Labels ", h("span", "faint", `macro F1 ${withArrows(macroF1)}`)),
      table(
        ["Label", "Cases", "Precision", "Recall", "F1"],
        labels.map((cells) => cells.map(withArrows)),
      ),
    ],
    matrix && matrixView(matrix),
  );

/** @param {JudgedPair} pair @param {number} position */
export const pairView = ({ score, name, preference, reason, old, new: now }, position) =>
  h(
    "details",
    { class: "tool pair", open: position < 2 },
    h("summary", {}, h("b", {}, name), " ", badge(...PREFERENCES[preference]), " ", h("span", "faint", score)),
    h("div", "sides", namedText("old", old ?? "No answer is kept."), namedText("new", now ?? "No answer is kept.")),
    reason && h("p", "faint", reason),
  );
