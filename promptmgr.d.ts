// Types for `promptmanager.config.ts` and for tools modules. Only editors read this file.

export interface PromptManagerConfig {
  /** The model APIs, by an id of your choice. `openai`, `anthropic` and `google` need no settings. */
  providers: Record<string, ProviderConfig>;
  /** The provider to use without `--provider`, for the suites that have a model for it. */
  defaultProvider?: string;
  suites: SuiteConfig[];
  /** A command, as a list, that installs or builds in the base's copy of this folder before `ci` runs its code. */
  baseSetup?: string[];
  /** Where the base's copy lies: under `.promptmgr/`, or among the temporary files, for code that skips hidden folders. */
  baseCopy?: "project" | "temp";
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
    /** Puts each case's real id in its `rawCaseId`, to join reports with your own data. Off by default. */
    includeCaseIds?: boolean;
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
  /** In place of `apiKeyEnv`: a command, as a list, that prints a token. It runs again when that is refused. */
  apiKeyCommand?: string[];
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
  /** How often a request is repeated after a passing fault. The default is 3. A rate limit spends none. */
  maxRetries?: number;
  /** Spaces requests out evenly to stay below this rate. */
  requestsPerMinute?: number;
  /** The same for tokens, input and output together. */
  tokensPerMinute?: number;
  /** How long Anthropic's API caches the start that requests share. The default is `5m`. */
  promptCache?: "5m" | "1h" | "off";
  /** What each model costs, in dollars for a million tokens. */
  prices?: Record<string, { input: number; cachedInput?: number; cacheWrite?: number; cacheWrite1h?: number; output: number }>;
}

export interface GateConfig {
  /** How far the mean of each score may fall. The default is 0. */
  tolerance?: Record<string, number>;
  /** The share by which a sample's mean cost may rise. 0.2 is 20%. */
  maxCostIncrease?: number;
  /** The same for its latency. */
  maxLatencyIncrease?: number;
  /** The same for its tokens. */
  maxTokenIncrease?: number;
  /** The labels that may lose neither precision nor recall, or `true` for all of them. */
  labels?: boolean | string[];
  /** How to decide on cases, without `--gate`. */
  rule?: "confirm" | "strict" | "net";
  /** A case with one of these tags may not regress, under any rule. */
  mustHold?: string[];
}

export interface SuiteConfig {
  id: string;
  /** The folder under `prompts/` that holds the prompt's versions. */
  promptId?: string;
  /** In place of `promptId`: a text file, a JSON or YAML list of messages, or `file#NAME` in code. */
  promptPath?: string;
  /** With `user`, the prompt's text is the only message. */
  promptRole?: "system" | "user";
  /** Renders the prompt with each case's input. */
  template?: "jinja";
  /** In place of a prompt: your own function, command or server. */
  app?: AppConfig;
  /** The cases, as JSON Lines, JSON, YAML, CSV, TSV or XLSX. */
  datasetPath: string;
  /** The dataset's own names for a case's parts. Several for `input` make an object with those keys. */
  columns?: {
    caseId?: string;
    input?: string | string[];
    messages?: string;
    expected?: string;
    tags?: string;
    attachments?: string;
  };
  /** Reads `{"$file": "path"}` in an input as that file's text. */
  inputFiles?: boolean;
  /** A JSON Schema that every output must fit. */
  schemaPath?: string;
  /** The checks and the scores of every output. Without them, it must equal `expected`. */
  assertionsPath?: string;
  /** The path of the output's label, which is held against `expected` for precision and recall. */
  classify?: string;
  /** What blocks a change to this suite. */
  gate?: GateConfig;
  /** A JavaScript, TypeScript or Python module that exports `tools`, `handlers` and `checks`; or a JSON list of tools. */
  toolsModule?: string;
  /** Ends each sample at the model's first tool calls, which are not run. */
  stopAtToolCall?: boolean;
  /** A YAML file that makes each case a conversation of several turns. */
  flowPath?: string;
  /** The model to ask at each provider. An app chooses its own, and needs these only for `compare`. */
  modelByProvider?: Record<string, string>;
  /** Merged into the body of every request, over the provider's `params`. */
  params?: Record<string, unknown>;
  /** Merged over `params` for one provider each, since APIs have different names for one thing. */
  paramsByProvider?: Record<string, Record<string, unknown>>;
  /** Sends the schema to the provider, to hold the answer to it. */
  structuredOutput?: boolean;
  /** Reads the output from inside a Markdown fence. */
  unwrapJson?: boolean;
  /** Globs for the other files that its code reads. Without them, any changed file makes `ci` run a suite that has code. */
  dependsOn?: string[];
  /** Puts each case's values where the prompt has `${input.name}`. */
  interpolate?: boolean;
  /** Gives each case a decision trace, which checks reach at `trace`. The last two ask the model for its reasoning as JSON. */
  trace?: "passive" | "structured" | "argument";
  /** The model that `judge` and `prefer` ask. */
  judge?: HelperModel;
  /** The model that `similar` checks ask. The default is OpenAI's or Google's, where the suite uses one of them. */
  embeddings?: HelperModel;
  /** More tools, from MCP servers, by a name of your choice. */
  mcpServers?: Record<string, McpServerConfig>;
}

/** Has one of `module`, `command` and `url`. */
export interface AppConfig {
  /** A Python, JavaScript or TypeScript file with a function that takes the input. */
  module?: string;
  /** That function's name. The default is `answer`. */
  export?: string;
  /** A program that reads the input from stdin, and prints the output. */
  command?: string;
  args?: string[];
  /** The address that the input is posted to. With `start`, it uses `${port}`. */
  url?: string;
  /** The JSON to post, with `${input}` or `${input.name}` in it. The default is the input. */
  body?: unknown;
  /** Sent with every request. */
  headers?: Record<string, string>;
  /** The command, as a list, that starts the server on the port in `PORT` or `${port}`. */
  start?: string[];
  /** A path that answers once the server is ready. Without one, it is ready when it listens. */
  ready?: string;
  /** For a `url` without `start`: a deployment of the base, which `ci --base` compares it with. */
  baselineUrl?: string;
  /** Says that its code only calls a server that is already running. `ci --base`, which could see no change there, then refuses it. */
  deployed?: boolean;
  /** The part of the output to grade. Checks reach the whole at `response`. */
  outputPath?: string;
  /** How long a sample may take, not counting its calls to models. The default is 60,000. */
  timeoutMs?: number;
  /** A sample that makes more calls to models is an error. The default is 200. */
  maxCalls?: number;
  /** More variables. `${proxy.ID}` is the address that leads to a provider. */
  env?: Record<string, string>;
  /** The most processes at once. The default is `--concurrency`, or else 8. */
  instances?: number;
  /** Says that it keeps no answers, so that one process may get the same case again. */
  reuse?: boolean;
  /** Regular expressions for the text in its requests that differs from run to run, such as dates and ids. */
  ignore?: string[];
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
  /** An app's whole answer, of which `output` may be a part. */
  response?: any;
  toolCalls: { name: string; args: any; result: any; error: string | null }[];
}

export interface ToolContext {
  suiteId: string;
  hashedCaseId: string;
  rawCaseId: string;
  provider: string;
  model: string;
}
