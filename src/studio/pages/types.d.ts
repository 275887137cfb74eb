// Generated from the server's types by `UPDATE_TYPES=1 cargo test --lib declarations`. Do not edit.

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
text: string | null,
/**
 * The whole answer, where `outputPath` takes a part of it.
 */
response: JsonValue | null,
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

/**
 * The first 64 bits of a SHA-256, written as 16 hex digits. It stands for a case's id in reports.
 */
type CaseKey = string;

type Evidence = { lines: Array<FindingLine>, tree: Tree | null, };

/**
 * A line of a finding, ready to be shown.
 */
type FindingLine = {
/**
 * Padded, and blank after a finding's first line.
 */
lead: string, value: string, tone: Tone, };

type JsonValue = number | string | boolean | Array<JsonValue> | { [key in string]: JsonValue } | null;

/**
 * What the list of threads shows.
 */
type Listing = { id: number, title: string, folder: number | null,
/**
 * When something was last said in it.
 */
updatedAt: number, };

type ModelName = { provider: string, model: string, };

type Outcome = "pass" | "fail" | "error" | "no-evidence" | "unreviewed";

/**
 * Who speaks.
 *
 * [`Message`] has an example.
 */
type Role = "system" | "user" | "assistant" | "tool_result";

/**
 * A message as reports keep it.
 */
type StoredMessage = { role: Role,
/**
 * Missing from a system message that is the report's `prompt.text`, and from a tool's result.
 */
content: string | null,
/**
 * The names of the files that went with it.
 */
attachments?: Array<string>, toolCalls?: Array<ToolCall>, tool: ToolRecord | null,
/**
 * Why the conversation went on without it, as in `rejected`.
 */
note: string | null,
/**
 * The call of an app that this is the first new message of.
 */
call: CallHeading | null,
/**
 * Whether it was written in a list of messages, and so is nothing that the model said or did.
 */
scripted?: boolean, };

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

/**
 * How a model is given its tools.
 */
type ToolMode = "native" | "json";

type ToolName = "search_memory" | "web_search" | "mcp" | "exec_python";

/**
 * A tool call and what came of it, in PromptManager's shape.
 */
type ToolRecord = { id: string, name: string, args: JsonValue, result: JsonValue, latencyMs: number, status: ToolStatus, errorCode: string | null, errorMessage: string | null,
/**
 * What the handler printed.
 */
logs: string, };

type ToolStatus = "ok" | "error";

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
