// Grades the assertions that are code, and those for which promptmgr has no check that gives the same verdict.
import { isDeepStrictEqual } from "node:util";
import { applyTransform, objectsIn, read } from "./outputs.mjs";
import { render } from "./prompts.mjs";
import { SetupError, asText, callFile, callPython, parsedJson, runInline } from "./scripts.mjs";

/**
 * @typedef {import("./outputs.mjs").Context} Context
 * @typedef {import("./outputs.mjs").Sample} Sample
 * @typedef {import("./scripts.mjs").Script} Script
 * @typedef {{ pass: boolean, score: number, reason: string }} Grade
 * @typedef {object} Assertion
 * @property {string} type
 * @property {boolean} [not]
 * @property {any} [value]
 * @property {Script} [script]
 * @property {Script} [transform]
 * @property {number} [threshold]
 * @property {number} [weight]
 * @property {object} [config]
 * @property {Assertion[]} [parts]
 */

/** @param {string} left @param {string} right */
function editDistance(left, right) {
  let row = Array.from({ length: right.length + 1 }, (_, index) => index);
  for (let i = 0; i < left.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < right.length; j++) next.push(Math.min(next[j] + 1, row[j + 1] + 1, row[j] + Number(left[i] !== right[j])));
    row = next;
  }
  return row[right.length];
}

/** Whether a text meets an assertion, and what was found. @param {Assertion} assertion @param {string} text @returns {[boolean, string?]} */
function testText({ type, value, threshold }, text) {
  const containing = /^(i?)contains(-all|-any)?$/.exec(type);
  if (containing) {
    const fold = (/** @type {unknown} */ part) => (containing[1] ? String(part).toLowerCase() : String(part));
    const found = [value].flat().map((part) => fold(text).includes(fold(part)));
    return [containing[2] === "-any" ? found.includes(true) : !found.includes(false)];
  }
  switch (type) {
    case "equals":
      return [typeof value === "object" ? isDeepStrictEqual(parsedJson(text), value) : text === String(value)];
    case "starts-with":
      return [text.startsWith(value)];
    case "regex":
      return [new RegExp(value).test(text)];
    case "is-json":
      return [parsedJson(text) !== undefined];
    case "contains-json":
      return [objectsIn(text).length > 0];
    case "levenshtein": {
      const distance = editDistance(text, value);
      return [distance <= (threshold ?? 5), `the distance is ${distance}`];
    }
    case "word-count": {
      const words = text.match(/\S+/g)?.length ?? 0;
      const { min = 0, max = Infinity } = typeof value === "object" ? value : { min: Number(value), max: Number(value) };
      return [min <= words && words <= max, `it has ${words} words`];
    }
    default:
      throw new Error(`there is no assertion \`${type}\``);
  }
}

/** The body of a function for inline JavaScript. One line is an expression, which declarations may precede. @param {string} code */
function bodyOf(code) {
  if (code.trimEnd().includes("\n")) return code;
  const line = code.trim().replace(/;+$/, "");
  if (!/^(const|let|var)\s/.test(line)) return `return ${line}`;
  // The last statement starts at the last semicolon after which a `return` compiles.
  for (let end = line.lastIndexOf(";"); end > 0; end = line.lastIndexOf(";", end - 1)) {
    const [declarations, result] = [line.slice(0, end + 1), line.slice(end + 1).replace(/^\s*return\b/, "")];
    try {
      new Function(declarations);
      new Function(`return ${result}`);
      return `${declarations} return ${result}`;
    } catch {
      // This semicolon stands in a string or a block.
    }
  }
  return line;
}

/** Python may also give its result as text. @param {any} result @param {number} [threshold] */
function fromPython(result, threshold) {
  if (typeof result === "string") result = parsedJson(result.startsWith("{") ? result : result.toLowerCase()) ?? Number.parseFloat(result);
  if (typeof result !== "object" || result === null) return result;
  const pass = result.pass ?? result.pass_;
  return { ...result, pass: threshold !== undefined && result.score < threshold ? false : pass };
}

/** @param {Assertion} assertion @param {Script} written @param {unknown} output @param {Context} given @returns {Promise<Grade>} */
async function gradeByCode({ type, not = false, threshold, config }, written, output, given) {
  const context = { ...given, config };
  const script = "code" in written ? { code: render(written.code, context.vars) } : written;
  let result;
  try {
    if ("file" in script) result = await callFile(script, "get_assert", [output, context]);
    else if (type === "python") result = callPython(script, "", [output, context]);
    else result = await runInline(bodyOf(script.code), { output, context });
  } catch (error) {
    if (error instanceof SetupError) throw error;
    return { pass: false, score: 0, reason: `it threw: ${error instanceof Error ? error.message : error}` };
  }
  if (type === "python") result = fromPython(result, threshold);
  const returned = `${"code" in script && !script.code.trim().includes("\n") ? `\`${script.code.trim()}\`` : "it"} gave ${asText(result)}`;
  if (typeof result === "boolean") return { pass: result !== not, score: Number(result !== not), reason: returned };
  if (Number.isFinite(result)) {
    const holds = threshold === undefined ? result > 0 : result >= threshold;
    return { pass: holds !== not, score: result, reason: returned };
  }
  if (typeof result?.pass === "boolean" && Number.isFinite(result.score) && typeof result.reason === "string") {
    return { pass: result.pass !== not, score: result.score, reason: result.reason };
  }
  return { pass: false, score: 0, reason: `${returned}, and not a boolean, a number or \`{pass, score, reason}\`` };
}

/** @param {Assertion} assertion @param {string[]} wanted @param {Sample} sample @returns {Grade} */
function gradeToolNames({ not = false, threshold = 1 }, wanted, sample) {
  const called = new Set(sample.toolCalls?.map((call) => call.name));
  const expected = new Set(wanted);
  const score = (2 * [...expected].filter((name) => called.has(name)).length) / (called.size + expected.size);
  return { pass: score >= threshold !== not, score, reason: `the F1 is ${score.toFixed(2)}, with calls to [${[...called]}]` };
}

/** @param {Assertion} set @param {unknown} output @param {Context} context @param {Sample} sample @returns {Promise<Grade>} */
async function gradeSet({ parts = [], threshold }, output, context, sample) {
  let [points, weights] = [0, 0];
  const misses = [];
  for (const part of parts) {
    const { pass, score, reason } = await grade(part, output, context, sample);
    const weight = part.weight ?? 1;
    points += score * weight;
    weights += weight;
    if (!pass && weight !== 0) misses.push(reason);
  }
  const score = weights > 0 ? points / weights : 0;
  if (threshold === undefined) return { pass: misses.length === 0, score, reason: misses.join("; ") };
  return { pass: score >= threshold, score, reason: [`the score is ${score.toFixed(2)}, and the threshold ${threshold}`, ...misses].join("; ") };
}

/** @param {Assertion} assertion @param {unknown} output @param {Context} context @param {Sample} sample @returns {Promise<Grade>} */
async function grade(assertion, output, context, sample) {
  if (assertion.parts) return gradeSet(assertion, output, context, sample);
  if (assertion.transform) output = await applyTransform(assertion.transform, output, context);
  if (assertion.script) return gradeByCode(assertion, assertion.script, output, context);
  if (assertion.type === "tool-call-f1") return gradeToolNames(assertion, assertion.value, sample);
  const [holds, found] = testText(assertion, asText(output));
  const pass = holds !== Boolean(assertion.not);
  const asked = `${assertion.not ? "not-" : ""}${assertion.type} ${JSON.stringify(assertion.value) ?? ""}`.trim();
  return { pass, score: Number(pass), reason: found ? `${asked}: ${found}` : asked };
}

/** A function for a `custom` check. @param {Assertion} assertion @param {import("./outputs.mjs").Reading} reading */
export function assertion(assertion, reading) {
  return async (/** @type {unknown} */ _, /** @type {Sample} */ sample) => {
    const { output, context } = await read(reading, sample);
    const { pass, reason } = await grade(assertion, output, context, sample);
    return { pass, reason };
  };
}
