// Types for `promptmanager.config.ts` and for tools modules. Only editors read this file.

export interface PromptManagerConfig {
  /** The model APIs, by an id of your choice. `openai`, `anthropic` and `google` need no settings. */
  providers: Record<string, ProviderConfig>;
  /** The provider to use without `--provider`, for the suites that have a model for it. */
  defaultProvider?: string;
  suites: SuiteConfig[];
  /** A command, as a list, that installs or builds in the base's copy of this folder before `ci` runs its code. */
  baseSetup?: string[];
  toolRunner?: {
    mode?: "subprocess";
    /** `node` (the default), `bun` or `deno`, or a path to one of them. */
    command?: string;
    /** Options for that runtime. */
    args?: string[];
    /** The interpreter for a Python module. The default is `python3`. */
    python?: string;
    /** The variables that handlers see, besides `PATH`. */
    envAllowlist?: string[];
    /** How long one call may take. The default is 5,000. */
    timeoutMs?: number;
    /** A case that needs more calls is an error. The default is 8. */
    maxToolCallsPerCase?: number;
    /** Lets handlers use the network. */
    network?: boolean;
    /** What follows a failed call. The default is `fail`. */
    onError?: "fail" | "tell-model";
    /** How long a handler's state lasts. The default is `call`. */
    isolation?: "call" | "case" | "process";
  };
  privacy?: {
    /** Turns off the warnings about personal data in datasets. */
    allowRawProductionFixtures?: boolean;
    /** Masks emails, phone numbers, card numbers and keys. On by default. */
    redactInReports?: boolean;
    /** Writes nothing unmasked to disk, which rules out recording. */
    encryptionAtRest?: boolean;
  };
  reporting?: {
    /** Keeps tool calls and their results in reports. On by default. */
    includeToolTrace?: boolean;
    /** The folder for reports, without `--out`. */
    outDir?: string;
  };
}

export interface ProviderConfig {
  /** The wire format. The ids `openai`, `anthropic` and `google` imply theirs. */
  api?: "openai-responses" | "openai-chat" | "anthropic" | "gemini";
  /** The API's address, with its version, as in `http://127.0.0.1:8080/v1`. */
  baseUrl?: string;
  /** The name of the variable that holds the key. */
  apiKeyEnv?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** Merged into the body of every request. */
  params?: Record<string, unknown>;
  /** Whether the model has to call a tool before it answers. */
  toolChoice?: "auto" | "required" | "none";
  /** Whether one turn may hold several tool calls. */
  parallelToolCalls?: boolean;
  /** `json` gives tools to a model that has no tool calling of its own. */
  toolMode?: "native" | "json";
  /** How long one request may take. The default is 300,000. */
  timeoutMs?: number;
  /** How often a request is repeated after a passing fault. The default is 3. */
  maxRetries?: number;
  /** Spaces requests out evenly to stay below this rate. */
  requestsPerMinute?: number;
  /** What each model costs, in dollars for a million tokens. */
  prices?: Record<string, { input: number; cachedInput?: number; cacheWrite?: number; output: number }>;
}

export interface SuiteConfig {
  id: string;
  /** The folder under `prompts/` that holds the prompt's versions. */
  promptId: string;
  /** The cases, as JSON Lines, JSON, YAML, CSV, TSV or XLSX. */
  datasetPath: string;
  /** A JSON Schema that every output must fit. */
  schemaPath?: string;
  /** The checks on every output. Without them, it must equal `expected`. */
  assertionsPath?: string;
  /** A JavaScript, TypeScript or Python module that exports `tools`, `handlers` and `checks`. */
  toolsModule?: string;
  /** A YAML file that makes each case a conversation of several turns. */
  flowPath?: string;
  /** The model to ask at each provider. */
  modelByProvider: Record<string, string>;
  /** Merged into the body of every request, over the provider's `params`. */
  params?: Record<string, unknown>;
  /** Merged over `params` for one provider each, since APIs have different names for one thing. */
  paramsByProvider?: Record<string, Record<string, unknown>>;
  /** Sends the schema to the provider, to hold the answer to it. */
  structuredOutput?: boolean;
  /** Reads the output from inside a Markdown fence. */
  unwrapJson?: boolean;
  /** Globs for the other files that its tools read. Without them, any changed file makes `ci` run a suite that has tools. */
  dependsOn?: string[];
  /** Puts each case's values where the prompt has `${input.name}`. */
  interpolate?: boolean;
  /** Gives each case a decision trace, which checks reach at `trace`. The last two ask the model for its reasoning as JSON. */
  trace?: "passive" | "structured" | "argument";
  /** The model that `judge` checks ask. */
  judge?: HelperModel;
  /** The model that `similar` checks ask. The default is OpenAI's or Google's, where the suite uses one of them. */
  embeddings?: HelperModel;
  /** More tools, from MCP servers, by a name of your choice. */
  mcpServers?: Record<string, McpServerConfig>;
}

export interface HelperModel {
  provider: string;
  model: string;
  /** Merged into the body of every request. */
  params?: Record<string, unknown>;
}

/** Has either a `command` or a `url`. */
export interface McpServerConfig {
  type?: "stdio" | "http" | "streamable-http";
  /** The program of a server that speaks over stdio. It runs in the config's folder. */
  command?: string;
  args?: string[];
  /** Its variables, besides `PATH`, `HOME` and `toolRunner.envAllowlist`. */
  env?: Record<string, string>;
  /** Lets it use the network. The default is `toolRunner.network`. */
  network?: boolean;
  /** The address of a server that speaks Streamable HTTP. */
  url?: string;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** The name of the variable that holds its bearer token. */
  apiKeyEnv?: string;
  /** Offers only these of its tools. */
  tools?: string[];
}

export interface ToolModuleShape {
  tools: {
    name: string;
    description?: string;
    /** Asks the provider to enforce the schema. On by default. */
    strict?: boolean;
    /** The JSON Schema of the arguments. Without one, the tool takes any object. */
    inputSchema?: object;
  }[];
  /** A string result goes to the model as it is, anything else as JSON. */
  handlers: Record<string, (args: any, context: ToolContext) => unknown>;
  /** The functions that `custom` checks name. Each gets the value at the check's `path`. */
  checks?: Record<string, (value: any, context: CheckContext) => CheckVerdict | Promise<CheckVerdict>>;
}

export type CheckVerdict = boolean | { pass: boolean; reason?: string };

export interface CheckContext extends ToolContext {
  input: any;
  expected: any;
  output: any;
  text: string;
  toolCalls: { name: string; args: any; result: any; error: string | null }[];
}

export interface ToolContext {
  suiteId: string;
  hashedCaseId: string;
  rawCaseId: string;
  provider: string;
  model: string;
}
