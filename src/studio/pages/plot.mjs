// One measure of a suite's runs, by prompt version, with a line for each model.

import { h, svg } from "./dom.mjs";
import { modelLabel, when } from "./words.mjs";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 170, 58, 12, 144];
const COLOURS = 5;

/** @param {Run[]} runs */
const modelsIn = (runs) => [...new Set(runs.map((run) => modelLabel(run.model)))].sort();

/** @param {Run[]} runs */
export const legend = (runs) =>
  h(
    "div",
    "row wraps",
    modelsIn(runs).map((model, at) => h("span", "row faint", h("i", `dot series-${at % COLOURS}`), model)),
  );

/** The least round number above a value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10) * unit;
}

/**
 * @param {string} title @param {Run[]} runs the newest first
 * @param {(run: Run) => number | null} measure @param {(value: number) => string} format @param {string} unknown what to say without any value
 * @param {number} [top]
 */
export function plot(title, runs, measure, format, unknown, top) {
  const versions = [...new Set(runs.map((run) => run.version))].sort((a, b) =>
    a.localeCompare(b, "en", { numeric: true }),
  );
  const measured = runs.filter((run) => measure(run) !== null);
  if (!measured.length) return h("figure", "panel plot", h("figcaption", {}, title), h("p", "faint", unknown));
  const most = top ?? ceiling(Math.max(...measured.map((run) => measure(run) ?? 0)));
  const x = (/** @type {string} */ version) =>
    LEFT + ((versions.indexOf(version) + 0.5) * (WIDTH - LEFT)) / versions.length;
  const y = (/** @type {number | null} */ value) => BOTTOM - ((value ?? 0) / most) * (BOTTOM - TOP);
  const grid = [0, most / 2, most].map((value) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(value)}H${WIDTH}` }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const labels = versions.filter((_, at) => (versions.length - 1 - at) % Math.ceil(versions.length / 5) === 0);
  const series = modelsIn(runs).map((model, at) => {
    const own = measured.filter((run) => modelLabel(run.model) === model);
    const latest = versions.flatMap((version) => own.find((run) => run.version === version) ?? []);
    const dot = (/** @type {Run} */ run) => {
      const words = `v${run.version}, ${model}: ${format(measure(run) ?? 0)} (${when(run.startedAt)})`;
      return svg(
        "a",
        { href: `#/run/${run.id}`, tabindex: -1 },
        svg(
          "circle",
          { cx: x(run.version), cy: y(measure(run)), r: 4, class: latest.includes(run) ? "" : "older" },
          svg("title", {}, words),
        ),
      );
    };
    return svg(
      "g",
      { class: `series-${at % COLOURS}` },
      svg("polyline", { points: latest.map((run) => `${x(run.version)},${y(measure(run))}`).join(" ") }),
      own.toReversed().map(dot),
    );
  });
  const ticks = labels.map((version) =>
    svg("text", { x: x(version), y: HEIGHT - 6, "text-anchor": "middle" }, `v${version}`),
  );
  return h(
    "figure",
    "panel plot",
    h("figcaption", {}, title),
    svg(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} by prompt version` },
      grid,
      ticks,
      series,
    ),
  );
}
