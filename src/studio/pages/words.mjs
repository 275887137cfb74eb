// Numbers and names as people read them.

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number | null} dollars */
export const money = (dollars) =>
  dollars === null ? "unknown" : `$${dollars.toLocaleString("en", { maximumSignificantDigits: dollars < 1 ? 2 : 4 })}`;

/** @param {number | null} milliseconds */
export const duration = (milliseconds) =>
  milliseconds === null
    ? "unknown"
    : milliseconds < 1000
      ? `${Math.round(milliseconds)} ms`
      : `${(milliseconds / 1000).toFixed(1)} s`;

/** @param {string | number} time */
export const when = (time) =>
  new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

/** @param {ModelName} name */
export const modelLabel = ({ provider, model }) => `${provider}/${model}`;

/** A JSON text that the user has typed. @param {string} typed */
export function parsed(typed) {
  try {
    return JSON.parse(typed);
  } catch (cause) {
    throw new Error(`this is not valid JSON: ${/** @type {Error} */ (cause).message}`, { cause });
  }
}

/** The command line writes its arrows in plain characters. @param {string} text */
export const withArrows = (text) =>
  text
    .trim()
    .replaceAll("->", "→")
    .replace(/ {3,}(?!\()/g, " · ");

/** @param {unknown} value */
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** @param {string} typed */
export const tagsOf = (typed) =>
  typed
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
