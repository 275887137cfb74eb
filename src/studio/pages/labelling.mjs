// Goes through a run's answers by keyboard, to label them for `calibrate`.

import { figures } from "./digest.mjs";
import { backLink, bar, button, empty, h, redraw, worded } from "./dom.mjs";
import { namedText } from "./evidence.mjs";
import { input } from "./forms.mjs";
import { ask } from "./server.mjs";
import { count } from "./words.mjs";

/** A longer scale has more points than there are digits, so they are typed. */
const MAX_KEYED_SCALE = 10;

/** @param {LabelQuestion} question @returns {{ key: string, words: string, label: GivenLabel }[]} */
function choicesOf({ scale }) {
  if (scale === null)
    return [
      { key: "y", words: "Yes", label: true },
      { key: "n", words: "No", label: false },
    ];
  const length = scale > MAX_KEYED_SCALE ? 0 : scale;
  return Array.from({ length }, (_, at) => ({
    key: String((at + 1) % 10),
    words: at === 9 ? "10" : "",
    label: at + 1,
  }));
}

/** @type {Page} */
export async function labellingPage([run], signal) {
  const route = `/studio/runs/${run}/labels`;
  /** @type {LabellingSheet} */
  let sheet = await ask(`GET ${route}`);
  /** Of the answer that is shown, for each question so far. `null` is a skip. @type {(GivenLabel | null)[]} */
  let given = [];
  let skipped = 0;
  /** For each answer that was passed: the skips before it, and its key if it got a label. */
  const passed = /** @type {{ skipped: number, labelled: string | null }[]} */ ([]);
  let isSaving = false;
  const [left, work, agreement] = [h("span", "faint clipped grow"), h("div", "stack"), h("aside", "panel")];
  const undoButton = button([h("kbd", {}, "u"), "Undo"], undo, { class: "quiet" });
  const question = () => sheet.next?.questions[given.length];

  /** @param {GivenLabel | null} label */
  async function answer(label) {
    const { next } = sheet;
    if (!next || isSaving) return;
    const all = [...given, label];
    if (all.length < next.questions.length) {
      given = all;
      return draw();
    }
    const pairs = next.questions.flatMap(({ judge }, at) => (all[at] === null ? [] : [[judge, all[at]]]));
    /** @type {AnswerLabels} */
    const labels = { key: next.key, labels: Object.fromEntries(pairs) };
    // An answer that still lacks a label stays in the server's list.
    const from = skipped + Number(all.includes(null));
    const step = { skipped, labelled: pairs.length ? next.key : null };
    await goTo(from, `POST ${route}`, labels);
    passed.push(step);
    draw();
  }

  /** Goes back by one question, or to the start of the answer before. */
  async function undo() {
    const last = passed.at(-1);
    if (isSaving) return;
    if (given.length) {
      given = given.slice(0, -1);
    } else if (last) {
      await goTo(last.skipped, last.labelled ? `DELETE ${route}/${last.labelled}` : `GET ${route}`);
      passed.pop();
    }
    draw();
  }

  /**
   * No key counts meanwhile, since it would label an answer that is not shown yet.
   * @param {number} from @param {string} line @param {AnswerLabels} [labels]
   */
  async function goTo(from, line, labels) {
    isSaving = true;
    work.ariaBusy = "true";
    try {
      sheet = await ask(`${line}?from=${from}`, labels);
    } finally {
      isSaving = false;
      work.ariaBusy = null;
    }
    skipped = from;
    given = [];
  }

  /** @param {LabelQuestion} asked */
  function controls(asked) {
    const choices = choicesOf(asked);
    const points = input("points", "", {
      type: "number",
      min: 1,
      max: asked.scale,
      required: true,
      "aria-label": "Points",
    });
    points.addEventListener(
      "keydown",
      ({ key }) => key === "Enter" && points.reportValidity() && answer(Number(points.value)),
    );
    return h(
      "div",
      "row wraps",
      h("b", {}, asked.scale === null ? "Does it meet this?" : `Points, from 1 to ${asked.scale}`),
      choices.length
        ? choices.map(({ key, words, label }) => button([h("kbd", {}, key), words], () => answer(label)))
        : points,
      button([h("kbd", {}, "s"), "Skip"], () => answer(null), { class: "quiet" }),
    );
  }

  function draw() {
    const [{ next, path }, asked] = [sheet, question()];
    left.textContent = `${count(sheet.left, "answer")} left`;
    undoButton.disabled = !given.length && !passed.length;
    if (next && asked) {
      const rubrics = asked.rubrics.map((rubric) => h("p", "rubric", rubric));
      const parts = next.parts.map(([name, text]) => namedText(name, text, name === "input" ? "user" : ""));
      redraw(
        work,
        h("h2", "clipped", next.caseId),
        parts,
        h("div", "panel asking", h("h3", {}, asked.judge), rubrics, controls(asked)),
      );
      work.querySelector("input")?.focus();
    } else {
      const words = `${skipped ? `You skipped ${skipped}. ` : ""}\`promptmgr calibrate\` holds any judge against these labels.`;
      redraw(work, empty("No answer is left to label", worded(words)));
    }
    redraw(
      agreement,
      h("h2", {}, "The judge against your labels"),
      sheet.agreement.map(([judge, lines]) => [
        h("h3", {}, judge),
        figures(lines) || h("p", "faint", "No answer of this run has a label yet."),
      ]),
      h("p", "faint", worded(`each label goes to \`${path}\` at once.`)),
    );
  }

  const onKey = (/** @type {KeyboardEvent} */ event) => {
    const asked = question();
    const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "number";
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const pressed = event.key.toLowerCase();
    if (pressed === "u") undoButton.click();
    const choice = asked && [...choicesOf(asked), { key: "s", label: null }].find(({ key }) => key === pressed);
    if (choice) answer(choice.label);
  };
  addEventListener("keydown", onKey, { signal });
  draw();
  const title = h("h1", "clipped", `Label ${sheet.suite}`);
  const head = bar(backLink(`#/run/${run}`, "Back to the run"), title, left, undoButton);
  return h("div", "page", head, h("div", "scroller", h("div", "column wide labelling", work, agreement)));
}
