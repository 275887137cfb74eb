// What the server sends, and the few shapes that the modules share.

type Child = Node | string | number | false | null | undefined | Child[];
type Page = (parts: string[], signal: AbortSignal) => Promise<HTMLElement>;
type Choice = [value: string, label: string];
type Point = [x: number, y: number];
type ModelName = { provider: string; model: string };
type Listing = { id: number; title: string; folder: number | null; updatedAt: number };
type Sheet = { version: number; data: object; html: string };
type Folder = { id: number; name: string; systemPrompt: string; topKFolder: number; topKUser: number; doc: Sheet };
type Piece = {
  key: string;
  label: string;
  role: string;
  text: string;
  tokens: number;
  node: number | null;
  pinned: boolean | null;
};
type ToolLog = { name: string; args: unknown; result: unknown; errorMessage?: string; logs?: string };
type CallHeading = ModelName & { usage: { input_tokens: number; output_tokens: number }; latencyMs: number };
/** `call` is on the first new message of each call that an app made. */
type Said = { role: string; content?: string; tool?: ToolLog; note?: string; call?: CallHeading };
type AppRecord = { input: string; text?: string; response?: unknown; logs?: string };
type Branch = {
  rails: boolean[];
  is_pro: boolean;
  supports_decision: boolean;
  title: string;
  text: string | null;
  notes: string;
};
type Tree = {
  decision: string;
  rationale: string | null;
  grade: string;
  branches: Branch[];
  facts: [string, string][];
};
type Verdict = { lines: { lead: string; value: string; tone: string }[]; tree: Tree | null };

interface Thread extends Listing {
  revision: number;
  active: number;
  models: ModelName[];
  tools: string[];
  case: { suite: string; caseId: string; promptId: string; path?: string; version: string; prompt: string } | null;
  canUndo: boolean;
}

interface Reply {
  model: ModelName;
  isStreaming: boolean;
  error: string | null;
  toolLogs: ToolLog[];
  transcript: Said[];
  usage: { total_tokens: number };
  costUsd: number | null;
  latencyMs: number;
  grade: { outcome: string; prompt: string; promptText?: string } | null;
}

interface Turn {
  id: number;
  parent: number | null;
  type: "system" | "user" | "assistant" | "compressed";
  content: string;
  tokens: number;
  html?: string | null;
  position?: Point;
  reply?: Reply;
  verdict?: Verdict;
  compression?: { nodes: number[] };
}

type ThreadNews = { thread: Thread; nodes: Turn[]; gone: number[] };
type LiveNews = { thread: number; node: number; content: string; html: string | null; toolLogs: ToolLog[] };

interface OwnProvider {
  name: string;
  api: string;
  baseUrl: string;
  headers: Record<string, string>;
  timeoutSeconds: number;
  toolMode: string;
  keys: { secret: string; primary: boolean }[];
}

type ProjectProvider = { name: string; api: string; address: string | null; problem: string | null; models: string[] };
type McpServer = {
  name: string;
  enabled: boolean;
  transport: string;
  url: string;
  command: string;
  args: string[];
  token: string;
  timeoutSeconds: number;
};

interface Settings {
  providers: OwnProvider[];
  models: Record<string, Record<string, boolean>>;
  chatModels: ModelName[];
  memory: { enabled: boolean; embeddingModel: ModelName | null };
  search: { service: string; tavilyKey: string; exaKey: string };
  mcp: McpServer[];
  python: { enabled: boolean };
}

interface Setup {
  project: { name: string; problem: string | null } | null;
  projectProviders: ProjectProvider[];
  defaultModels: ModelName[];
  readyTools: string[];
  settings: Settings;
}

interface Memory {
  id: number;
  text: string;
  tags: string[];
  folder: number | null;
  status: string;
  confidence: string;
  sources: { thread: number }[];
  updatedAt: number;
  embeddedBy: ModelName | null;
}

type Suite = {
  id: string;
  promptId: string | null;
  versions: string[];
  current: string | null;
  models: Record<string, string>;
  provider: string | null;
  hasFlow: boolean;
  isApp: boolean;
};

interface Run {
  id: string;
  suite: string;
  /** Empty where the subject has no versions. */
  version: string;
  /** The version, or else the prompt's file, or `app`. */
  label: string;
  isApp: boolean;
  /** Its `model` is empty where an app chooses its own. */
  model: ModelName;
  /** The models that the replies name. */
  modelVersions: string[];
  startedAt: string;
  passed: number;
  of: number;
  costUsd: number | null;
  latencyMs: number | null;
  ungraded: number;
  partial: boolean;
  filtered: boolean;
  replayed: boolean;
}

/** A line in a list of cases. */
type CaseRow = { key: string; id: string | null; outcome: string; note: string };
type Sample = { outcome: string; messages: Said[]; verdict: Verdict; app?: AppRecord };
type CaseDetail = {
  prompt: string | null;
  expected: unknown;
  samples: Sample[];
  telling: number | null;
  canBeThread: boolean;
};
type Started = {
  suite: string;
  total: number;
  version: string | null;
  model: Run["model"] | null;
  done: [string, string, string | null][];
  costUsd: number;
  isRunning: boolean;
  error: string | null;
  run: string | null;
};

interface Trace {
  trace_id: string;
  title: string | null;
  workflow_id: string;
  entity_type: string;
  entity_id: string;
  started_at: string;
  status: string;
  validation_status: string | null;
  decision: { action: string } | null;
}

/** A box on a canvas. Its parent is drawn too, and `isCut` where hidden nodes lie between. */
type Card = { id: number; parent: number | null; position?: Point; isOnPath?: boolean; isCut?: boolean };
