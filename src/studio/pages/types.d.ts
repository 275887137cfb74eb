// Generated from the server's types by `UPDATE_TYPES=1 cargo test --lib declarations`. Do not edit.

type Alert = { blocks: boolean, text: string, };

/**
 * What is about to be deleted or edited.
 */
type Ancestor = { "of": "thread", thread: number, } | { "of": "branch", thread: number, node: number, } | { "of": "message", thread: number, node: number, } | { "of": "memory", memory: number, };

type AnswerLabels = { key: CaseKey,
/**
 * By the name of the judge.
 */
labels: { [key in string]: GivenLabel }, };

type AnswerToLabel = { key: CaseKey, caseId: string,
/**
 * The input, what the judges read besides, and the output, each with its name.
 */
parts: Array<[string, string]>, questions: Array<LabelQuestion>, };

/**
 * A provider's wire format.
 *
 * [`Provider`](super::Provider) has an example.
 */
type Api = "openai-responses" | "openai-chat" | "anthropic" | "gemini";

/**
 * What went into an app, and what came out.
 */
type AppRecord = { input: string,
/**
 * The output as text. Missing where there is none.
 */
text?: string,
/**
 * The whole answer, where `outputPath` takes a part of it.
 */
response?: JsonValue,
/**
 * What it printed.
 */
logs: string, };

type Branch = {
/**
 * For each level from the root's children down to its own, whether a later sibling follows there.
 */
rails: Array<boolean>,
/**
 * Towards its parent.
 */
is_pro: boolean, supports_decision: boolean, title: string, text: string | null, notes: string, };

/**
 * One of an app's calls to a model.
 */
type CallHeading = { provider: string, model: string, usage: Usage, latencyMs: number, };

type CaseDetail = { prompt: string | null, expected: JsonValue, samples: Array<Sample>,
/**
 * The position of the sample that best shows what goes wrong.
 */
telling: number, canBeThread: boolean, };

/**
 * The input that stands for a branch in one suite.
 */
type CaseDraft = { input: string,
/**
 * If so, the input is a list of messages.
 */
isConversation: boolean, caveat: string | null,
/**
 * Where a message has been edited since the reply, says how that bears on the case.
 */
editWarning: string | null, };

type CaseInRun = { run: Run,
/**
 * Whether it had another input or `expected` then.
 */
wasDifferent: boolean,
/**
 * That of its first sample.
 */
outcome: Outcome, isFlaky: boolean, passed: number, of: number, };

/**
 * The first 64 bits of a SHA-256, written as 16 hex digits. It stands for a case's id in reports.
 */
type CaseKey = string;

/**
 * The case that a thread was opened from, whose checks grade its replies.
 */
type CaseLink = {
/**
 * The project's folder.
 */
project: string, suite: string, caseId: string,
/**
 * The case's input as the thread began with it.
 */
input: string, promptId: string,
/**
 * The prompt's file, where it has no id and no version.
 */
path?: string | null,
/**
 * The version that the root was opened from or saved as, and its text.
 */
version: string, prompt: string, };

type Change = { "do": "rename", title: string, } | { "do": "file", folder: number | null, } | { "do": "chooseModels", models: Array<ModelName>, } | { "do": "chooseTools", tools: Array<ToolName>, } | { "do": "activate", node: number, } | { "do": "switch", node: number, } | { "do": "edit", node: number, was: string, content: string, } | { "do": "move", node: number, position: [number, number], } | { "do": "tidy" } | { "do": "remove", node: number, } | { "do": "restore" } | { "do": "eraseRemoved" } | { "do": "compress", nodes: Array<number>, summary: Summary, } | { "do": "decompress", node: number, } | { "do": "addBlock", node: number, before: string | null, } | { "do": "moveBlock", key: string, before: string | null, } | { "do": "removeBlock", key: string, } | { "do": "clearBlocks" } | { "do": "useMemory", on: boolean, } | { "do": "pin", memory: number, pinned: boolean, };

type ChangedLine = {
/**
 * `+` or `-`.
 */
sign: string, text: string, };

type Confidence = "low" | "medium" | "high";

type ConnectionTest = { health: Health,
/**
 * For each key, what is wrong with it.
 */
faults: Array<string | null>, };

type Digest = {
/**
 * `PASS`, `FAIL` or `INCONCLUSIVE`.
 */
decision: string | null,
/**
 * As in `v1.2.0 (main) -> v1.3.0`.
 */
versions: string, totals: string, alerts: Array<Alert>,
/**
 * Further lines of the summary, each with its label.
 */
facts: Array<[string, string]>, overview: Overview,
/**
 * Those about which there is something to say, the gravest first.
 */
cases: Array<DigestCase>, casesLeftOut: number, pairs: Array<JudgedPair>, };

type DigestCase = { key: CaseKey, name: string,
/**
 * Whether today's dataset has it.
 */
isInDataset: boolean, standing: string, blocks: boolean, account: string, tags: Array<string>,
/**
 * Why it failed, and the lines that `ci --blame` found.
 */
findings: Array<FindingLine>, };

type DrawnTrace = { outline: TraceOutline, tree: Tree, };

type Erasure = { items: Array<MemoryItem>,
/**
 * Whether the facts themselves are unwanted. Those that only go along with a message may be stated anew.
 */
staysForgotten: boolean, };

type Evidence = { lines: Array<FindingLine>, tree: Tree | null, };

/**
 * A line of a finding, ready to be shown.
 */
type FindingLine = {
/**
 * Padded, and blank after a finding's first line.
 */
lead: string, value: string, tone: Tone, };

type FinishedCase = { key: CaseKey, id: string, outcome: Outcome,
/**
 * The first thing that is wrong with it.
 */
reason: string | null, };

type Folder = { id: number, name: string, systemPrompt: string, topKFolder: number, topKUser: number, doc: Sheet, };

type GateVerdict = { verdict: LastVerdict,
/**
 * The gate's report, while that is there.
 */
run: CaseKey | null, };

type GivenLabel = boolean | number;

type Grade = { outcome: Outcome,
/**
 * As in `v1.2.0, edited`.
 */
prompt: string, evidence: Evidence, };

type Health = "healthy" | "partial" | "error" | "untested";

type Hit = { score: number, id: number, text: string, tags: Array<string>, scope: Scope, folder: number | null, status: MemoryStatus, confidence: Confidence, sources: Array<Source>,
/**
 * Whether the user wrote or corrected it.
 */
isByHand: boolean, createdAt: number, updatedAt: number, embeddedBy: ModelName | null, };

type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

/**
 * Two answers to one case, and which of them a judge preferred.
 */
type JudgedPair = { score: string, name: string, preference: Preference, reason: string, old: string | null, new: string | null, };

type Key = { secret: string, primary: boolean, };

type Kind = "system" | "user" | "assistant" | "compressed";

type LabelQuestion = { judge: string, rubrics: Array<string>,
/**
 * Without one, the label is yes or no.
 */
scale: number | null, };

type LabellingSheet = { suite: string,
/**
 * The file that the labels go to.
 */
path: string, next: AnswerToLabel | null,
/**
 * How many answers lack a label, with that one.
 */
left: number,
/**
 * For each judge, its name and the lines that `calibrate` prints.
 */
agreement: Array<[string, Array<[string, string]>]>, };

/**
 * The latest gate of one suite.
 */
type LastVerdict = { format: number, endedAt: string, report: string | null, digest: Digest,
/**
 * What `blame` has found since: each case's name, and its lines.
 */
blamed: Array<[string, Array<FindingLine>]>, };

type Library = { folders: Array<Folder>, threads: Array<Listing>, };

/**
 * What the list of threads shows.
 */
type Listing = { id: number, title: string, folder: number | null,
/**
 * When something was last said in it.
 */
updatedAt: number, };

/**
 * A reply as far as it has come.
 */
type LiveReply = { thread: number, node: number, content: string, html: string | null, steps: Steps, };

/**
 * A row for each expected label, and a column for each that was given. All of its text has passed the shield.
 */
type Matrix = { columns: Array<string>, rows: Array<[string, Array<MatrixCell>]>, is_whole: boolean, };

type MatrixCell = { count: number,
/**
 * As in `+3`. Empty where it has not changed.
 */
change: string, is_right: boolean,
/**
 * Whether the change is `bad` or `good`.
 */
tone: string, };

type McpSettings = { name: string, enabled: boolean, transport: Transport, url: string, headers: { [key in string]: string }, token: string, command: string, args: Array<string>, env: { [key in string]: string }, timeoutSeconds: number, };

type MemoryEdit = { text?: string, tags?: Array<string>, confidence?: Confidence, status?: MemoryStatus, };

type MemoryItem = { "type": "memory", id: number, } | { "type": "note", folder: number | null, note: Note, };

type MemoryList = { hits: Array<Hit>, total: number, };

type MemorySettings = { enabled: boolean, autoInject: boolean, searchTool: boolean, recent: boolean, recentCount: number, autoCap: number, pinnedCap: number, topKUser: number, writesProfile: boolean, writesDoc: boolean, writesBank: boolean, forcesMemory: boolean, forcesDocPatch: boolean, writerModel: ModelName | null, embeddingModel: ModelName | null, };

type MemoryStatus = "active" | "superseded" | "deleted";

/**
 * What the user asked of later replies, in the stretch that was compressed.
 */
type MetaInstructions = { language: string | null, format: string | null, role: string | null, };

type ModelName = { provider: string, model: string, };

type News = { "type": "hello" } | { "type": "library" } | { "type": "settings" } | { "type": "profile" } | { "type": "memories" } | { "type": "runs" } | { "type": "progress" } | { "type": "thread" } & ThreadChanges | { "type": "live" } & LiveReply | { "type": "trouble", message: string, };

/**
 * An item of a list, or a value that is neither a list nor an object.
 */
type Note = {
/**
 * The keys that lead to it, or to its list.
 */
path: Array<string>, value: JsonValue, };

type Offspring = {
/**
 * Where it is kept, in words.
 */
place: string, text: string,
/**
 * Whether it is known to come from there alone. Otherwise it only has similar words, or other origins too.
 */
isCertain: boolean, item: MemoryItem, };

type Outcome = "pass" | "fail" | "error" | "no-evidence" | "unreviewed";

/**
 * All of its text has passed the shield.
 */
type Overview = {
/**
 * Lines about the scores, each with its label.
 */
scores: Array<[string, string]>, macroF1: string | null,
/**
 * A label, its number of cases, and its precision, recall and F1.
 */
labels: Array<[string, string, string, string, string]>, matrix: Matrix | null, };

/**
 * A provider that was set up in the studio, and not in the project's config.
 */
type OwnProvider = { name: string, api: Api, baseUrl: string, headers: { [key in string]: string }, timeoutSeconds: number, toolMode: ToolMode, keys: Array<Key>, };

/**
 * A block with its words.
 */
type Piece = { key: string, label: string, role: Role, text: string, tokens: number, node: number | null,
/**
 * Of a memory.
 */
pinned: boolean | null,
/**
 * The tools that a reply called. The calls and their results go with it.
 */
calls: Array<string>,
/**
 * How many turns that are neither calls nor results go before a reply's text, as those of a flow do.
 */
middleTurns: number,
/**
 * Whether those begin with what a flow made of the input, which is then sent in place of the block before.
 */
replacesTheInput: boolean,
/**
 * Those of the turns below, which `tokens` does not count.
 */
turnTokens: number, };

type Preference = "old" | "new" | "newbydefault" | "tie" | "equal" | "contradiction" | "lost";

type Preview = { model: ModelName,
/**
 * It has one of these two.
 */
request: ShownRequest | null, problem: string | null, };

type Progress = {
/**
 * Only those that the page does not have yet.
 */
cases: Array<FinishedCase>,
/**
 * Tells this run from the next.
 */
startedAt: string, suite: string, total: number, finished: number,
/**
 * These two are known once the suite is checked.
 */
label: string | null, model: string | null,
/**
 * Of the samples whose price is known.
 */
costUsd: number, isRunning: boolean, error: string | null,
/**
 * The id of its report.
 */
run: CaseKey | null, };

/**
 * One that the config sets up.
 */
type ProjectProvider = { name: string, api: Api,
/**
 * Without any part that may be a key.
 */
address: string | null,
/**
 * Why it cannot be used, such as a missing key.
 */
problem: string | null,
/**
 * Those that suites name.
 */
models: Array<string>, };

type ProjectState = { name: string,
/**
 * What is wrong with its config.
 */
problem: string | null, };

type PromptOrder = { thread: number,
/**
 * Without it, the prompt goes to the file in `promptPath` that the thread was opened from.
 */
promptId: string | null, part: string | null,
/**
 * Writes the thread's text as it is.
 */
dropsOtherEdits: boolean, };

type PromptPreview = {
/**
 * The file that the changes are counted from.
 */
path: string, changes: Array<ChangedLine>,
/**
 * Whether the project's text is no longer the one that the thread began with.
 */
hasOtherEdits: boolean,
/**
 * Whether those edits and the thread's touch the same lines.
 */
hasConflict: boolean, };

type Proposal = { proposal: Summary,
/**
 * Why it is only the first and the last message.
 */
fallback: string | null, };

type PythonSettings = { enabled: boolean, command: string, timeoutSeconds: number, maxOutput: number, };

type Reply = { model: ModelName, isStreaming: boolean, error: string | null, usage: Usage, costUsd: number | null, latencyMs: number, grade: Grade | null,
/**
 * The prompt and the question that it answered, where the thread's may be others by now.
 */
prompt: string | null, question: string | null,
/**
 * Whether it answered other ones, whose words have been erased.
 */
isPromptErased: boolean, isQuestionErased: boolean, transcript: Array<StoredMessage>, toolLogs: Array<ToolLog>, comesWhole: boolean, };

/**
 * Who speaks.
 *
 * [`Message`] has an example.
 */
type Role = "system" | "user" | "assistant" | "tool_result";

type Run = { id: CaseKey, suite: string,
/**
 * Empty where the subject has no versions.
 */
version: string,
/**
 * The version, or else the prompt's file, or `app`.
 */
label: string, isApp: boolean,
/**
 * With its provider, or for an app, as the replies name it.
 */
model: string, startedAt: string,
/**
 * Counted and rounded as the terminal does it, where a sample without a grade has not passed.
 */
passed: number, of: number, percent: string, ungraded: number,
/**
 * Each score's name and mean, and the macro F1 where the suite has labels.
 */
scores: Array<[string, number]>, costUsd: number | null, latencyMs: number | null, partial: boolean, filtered: boolean, replayed: boolean, };

type RunCase = { key: CaseKey,
/**
 * Missing where today's dataset lacks the case.
 */
id: string | null, tags: Array<string>, knownFailure: string | null,
/**
 * That of its first sample.
 */
outcome: Outcome, isFlaky: boolean, passed: number, of: number, };

type RunCases = { run: Run, overview: Overview, cases: Array<RunCase>, };

type RunComparison = { before: Run, now: Run, prompt: Array<ChangedLine>, digest: Digest, };

type RunOrder = { suite: string, provider?: string, model?: string, promptVersion?: string, replay: boolean, };

type Sample = { outcome: Outcome, messages: Array<StoredMessage>, app: AppRecord | null, evidence: Evidence,
/**
 * A line for each score, named check and label.
 */
measures: Array<string>,
/**
 * What the judge said, and why.
 */
verdicts: Array<[string, string]>, };

type SavedCase = { caseId: string,
/**
 * The dataset and the line.
 */
place: string, warnings: Array<string>, };

type SavedPrompt = { path: string, };

type Scope = "user" | "folder";

type SearchDepth = "basic" | "advanced";

type SearchService = "tavily" | "exa";

type SearchSettings = { service: SearchService, tavilyKey: string, exaKey: string,
/**
 * A proxy's, in place of the service's own.
 */
url: string, maxResults: number, depth: SearchDepth, };

type Settings = { providers: Array<OwnProvider>,
/**
 * For each provider, the models that were fetched or typed, and whether each is on offer.
 */
models: { [key in string]: { [key in string]: boolean } }, chatModels: Array<ModelName>, temperature: number | null, maxTokens: number | null, compressionModel: ModelName | null, titleModel: ModelName | null, systemPrompt: string, memory: MemorySettings, search: SearchSettings, mcp: Array<McpSettings>, python: PythonSettings, };

/**
 * The settings, with what follows from them and from the project.
 */
type Setup = { project: ProjectState | null, projectProviders: Array<ProjectProvider>, defaultModels: Array<ModelName>, readyTools: Array<ToolName>,
/**
 * Why the memory writer's latest job failed.
 */
writerFault: string | null, settings: Settings, };

type Sheet = { version: number, data: { [key in string]: JsonValue }, html: string, };

type ShownMessage = { role: string, text: string, tokens: number, };

type ShownRequest = { messages: Array<ShownMessage>,
/**
 * Those that are offered beside the messages.
 */
tools: Array<string>, isStreamed: boolean,
/**
 * As indented JSON.
 */
body: string, };

type Source = { thread: number, node: number, };

/**
 * What came before a reply's answer.
 */
type Steps = { transcript: Array<StoredMessage>, toolLogs: Array<ToolLog>, comesWhole: boolean, };

/**
 * A message as reports keep it.
 */
type StoredMessage = { role: Role,
/**
 * Missing from a system message that is the report's `prompt.text`, and from a tool's result.
 */
content?: string,
/**
 * The names of the files that went with it.
 */
attachments: Array<string>, toolCalls: Array<ToolCall>, tool?: ToolRecord,
/**
 * Why the conversation went on without it, as in `rejected`.
 */
note?: string,
/**
 * The call of an app that this is the first new message of.
 */
call?: CallHeading,
/**
 * Whether it was written in a list of messages, and so is nothing that the model said or did.
 */
scripted: boolean, };

type Suite = { id: string, promptId: string | null, versions: Array<string>, current: string | null,
/**
 * By provider.
 */
models: { [key in string]: string }, provider: string | null, isApp: boolean, hasJudge: boolean, };

type Summary = { summary: string, metaInstructions: MetaInstructions, };

/**
 * The nodes that are new or changed, and those that are gone. For a whole thread, all are new.
 */
type ThreadChanges = { thread: ThreadHead, nodes: Array<Turn>, gone: Array<number>, };

type ThreadHead = { revision: number, active: number,
/**
 * The nodes in the context box.
 */
inBox: Array<number>, models: Array<ModelName>, tools: Array<ToolName>, case: CaseLink | null, canUndo: boolean, isWithoutMemory: boolean, id: number, title: string, folder: number | null,
/**
 * When something was last said in it.
 */
updatedAt: number, };

type Tone = "plain" | "wanted" | "got";

/**
 * A model's request to run a tool.
 *
 * [`Toolbox`](crate::tool::Toolbox) has an example.
 */
type ToolCall = {
/**
 * Pairs the call with its result.
 */
id: string,
/**
 * The tool.
 */
name: string,
/**
 * An object, or, where the model wrote something that is not JSON, that text.
 */
arguments: JsonValue, };

type ToolLog = { isRunning: boolean, id: string, name: string, args: JsonValue, result: JsonValue, latencyMs: number, status: ToolStatus, errorCode?: string, errorMessage?: string,
/**
 * What the handler printed.
 */
logs: string, };

/**
 * How a model is given its tools.
 */
type ToolMode = "native" | "json";

type ToolName = "search_memory" | "web_search" | "mcp" | "exec_python";

/**
 * A tool call and what came of it, in PromptManager's shape.
 */
type ToolRecord = { id: string, name: string, args: JsonValue, result: JsonValue, latencyMs: number, status: ToolStatus, errorCode?: string, errorMessage?: string,
/**
 * What the handler printed.
 */
logs: string, };

type ToolStatus = "ok" | "error";

type TraceList = { traces: Array<TraceOutline>, total: number, hasOlder: boolean, };

type TraceOutline = { id: string, name: string, decision: string | null, status: string, workflow: string, startedAt: string, };

type Transport = "http" | "sse" | "stdio";

/**
 * What every view draws. All of its text has passed the shield.
 */
type Tree = { decision: string, rationale: string | null,
/**
 * Its validation and its score.
 */
grade: string, branches: Array<Branch>,
/**
 * Its inputs and policies, each with its label.
 */
facts: Array<[string, string]>, };

type Turn = { id: number, parent: number | null, type: Kind, content: string, tokens: number, html: string | null, position: [number, number] | null, reply: Reply | null,
/**
 * Of a compressed node, those that it stands for.
 */
originals: Array<number>, };

type TypedCase = { suite: string, caseId: string, input: string, isConversation: boolean, expected: string, tags: Array<string>, };

/**
 * Tokens, counted the same way for every provider.
 *
 * ```
 * use promptmgr::model::{Origin, Usage};
 *
 * // A model of your own counts its tokens in the `origin` of its message.
 * let mut origin = Origin::default();
 * (origin.usage.input_tokens, origin.usage.total_tokens) = (10, 10);
 * let mut total = Usage::default();
 * total += origin.usage;
 * assert_eq!(total.total_tokens, 10);
 * ```
 */
type Usage = {
/**
 * All of the input, cached or not.
 */
input_tokens: number,
/**
 * All of the output, reasoning included.
 */
output_tokens: number,
/**
 * Input and output together.
 */
total_tokens: number,
/**
 * The share of the input that was read from a cache.
 */
cached_input_tokens: number,
/**
 * The share of the input that was written to a cache.
 */
cache_write_tokens: number,
/**
 * The share of those writes that are kept for an hour, and cost more.
 */
cache_write_1h_tokens: number,
/**
 * The share of the output that was reasoning.
 */
reasoning_tokens: number, };
