// One measure of a suite's runs, by prompt version or else by time, with a line for each model.

import { h, svg } from "./dom.mjs";
import { when } from "./words.mjs";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [320, 170, 58, 12, 144];
const COLOURS = 5;
const HALF_OF_A_TIME = 52;

/** @param {Run[]} runs */
const modelsIn = (runs) => [...new Set(runs.map((run) => run.model))].sort();

/** @param {Run[]} runs */
export const legend = (runs) =>
  h(
    "div",
    "row wraps",
    modelsIn(runs).map((model, at) => h("span", "row faint", h("i", `dot series-${at % COLOURS}`), model)),
  );

/** A run without a version has a place of its own, after the versions. @param {Run} run */
const placeOf = (run) => run.version || `at ${run.startedAt}`;

/** The least round number above a value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10) * unit;
}

/**
 * @param {Run[]} runs the newest first
 * @param {object} options
 * @param {string} options.title
 * @param {(run: Run) => number | null} options.measure
 * @param {(value: number) => string} options.format
 * @param {string} options.unknown what to say without any value
 * @param {number} [options.top]
 */
export function plot(runs, { title, measure, format, unknown, top }) {
  const places = [...new Set(runs.map(placeOf))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const measured = runs.filter((run) => measure(run) !== null);
  if (!measured.length) return h("figure", "panel plot", h("figcaption", {}, title), h("p", "faint", unknown));
  const values = measured.map((run) => measure(run) ?? 0);
  const most = top ?? ceiling(Math.max(0, ...values));
  const least = Math.min(...values) < 0 ? -ceiling(-Math.min(...values)) : 0;
  const x = (/** @type {string} */ place) => LEFT + ((places.indexOf(place) + 0.5) * (WIDTH - LEFT)) / places.length;
  const y = (/** @type {number | null} */ value) => BOTTOM - (((value ?? 0) - least) / (most - least)) * (BOTTOM - TOP);
  const grid = [least, (least + most) / 2, most].map((value) => [
    svg("path", { class: "grid", d: `M${LEFT} ${y(value)}H${WIDTH}` }),
    svg("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const hasVersions = runs.every((run) => run.version);
  const spacing = Math.ceil(places.length / (hasVersions ? 5 : 2));
  const labels = places.filter((_, at) => (places.length - 1 - at) % spacing === 0);
  const series = modelsIn(runs).map((model, at) => {
    const own = measured.filter((run) => run.model === model);
    const latest = places.flatMap((place) => own.find((run) => placeOf(run) === place) ?? []);
    const dot = (/** @type {Run} */ run) => {
      const words = `${run.label}, ${model}: ${format(measure(run) ?? 0)} (${when(run.startedAt)})`;
      return svg(
        "a",
        { href: `#/run/${run.id}`, tabindex: -1 },
        svg(
          "circle",
          { cx: x(placeOf(run)), cy: y(measure(run)), r: 4, class: latest.includes(run) ? "" : "older" },
          svg("title", {}, words),
        ),
      );
    };
    return svg(
      "g",
      { class: `series-${at % COLOURS}` },
      svg("polyline", { points: latest.map((run) => `${x(placeOf(run))},${y(measure(run))}`).join(" ") }),
      own.toReversed().map(dot),
    );
  });
  const nameOf = (/** @type {string} */ place) => {
    const run = runs.find((it) => placeOf(it) === place);
    return run && !run.version ? when(run.startedAt) : `v${place}`;
  };
  // A time is wider than a version, and would run over the right edge.
  const rightmost = hasVersions ? WIDTH : WIDTH - HALF_OF_A_TIME;
  const ticks = labels.map((place) =>
    svg("text", { x: Math.min(x(place), rightmost), y: HEIGHT - 6, "text-anchor": "middle" }, nameOf(place)),
  );
  return h(
    "figure",
    "panel plot",
    h("figcaption", {}, title),
    svg(
      "svg",
      {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        role: "img",
        "aria-label": `${title} by ${hasVersions ? "prompt version" : "time"}`,
      },
      grid,
      ticks,
      series,
    ),
  );
}
