// A decision, and below it what speaks for and against, each reason under the one that it bears on.

import { h, labelled } from "./dom.mjs";

/** @param {Branch} branch */
function step({ rails, is_pro, supports_decision, title, text, notes }) {
  const rail = (/** @type {boolean} */ goesOn, /** @type {number} */ level) =>
    h("i", `rail ${goesOn ? "on" : ""} ${level === rails.length - 1 ? "joint" : ""}`);
  return h(
    "li",
    { "aria-level": rails.length },
    rails.map(rail),
    h(
      "div",
      `step ${supports_decision ? "for" : "against"}`,
      h("b", "stance", is_pro ? "Pro" : "Con"),
      " ",
      h("span", "title", title),
      " ",
      h("small", {}, notes),
      text && h("p", "faint", text),
    ),
  );
}

/** @param {Tree} tree */
export const traceGraph = ({ decision, rationale, grade, branches, facts }) =>
  h(
    "div",
    "trace stack",
    h(
      "div",
      "row wraps legend faint",
      h("span", "row", h("i", "dot pass"), "supports the decision"),
      h("span", "row", h("i", "dot fail"), "speaks against it"),
      h("span", {}, "Pro and Con are towards the step above."),
    ),
    h(
      "div",
      {},
      h("div", "step decision", h("b", "stance", decision), rationale && h("p", {}, rationale)),
      h("ul", {}, branches.map(step)),
    ),
    labelled([["trace", grade], ...facts]),
  );
