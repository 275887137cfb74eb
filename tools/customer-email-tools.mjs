// The tools of the `customer-email-parser` suite. Handlers really run, also under `--replay`.

/** @type {[pattern: RegExp, fareType: string][]} */
const FARE_TYPES = [
  [/business|executive/i, "BUSINESS"],
  [/premium|comfort/i, "PREMIUM"],
  [/flex/i, "FLEX"],
  [/basic|light|saver/i, "BASIC"],
];

/** @type {import("../promptmgr.d.ts").ToolModuleShape["tools"]} */
export const tools = [
  {
    name: "normalize_fare_type",
    description: "Gives the fare type for a fare's name.",
    inputSchema: {
      type: "object",
      properties: { raw_fare_type: { type: "string" } },
      required: ["raw_fare_type"],
      additionalProperties: false,
    },
  },
];

/** @type {import("../promptmgr.d.ts").ToolModuleShape["handlers"]} */
export const handlers = {
  /** @param {{ raw_fare_type: string }} args */
  normalize_fare_type({ raw_fare_type }) {
    const match = FARE_TYPES.find(([pattern]) => pattern.test(raw_fare_type));
    return { fare_type_raw: raw_fare_type, fare_type_normalized: match?.[1] ?? "UNKNOWN" };
  },
};
