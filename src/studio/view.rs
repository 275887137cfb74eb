//! A thread as a page gets it.

use serde::Serialize;

use super::blocks::Block;
use super::evidence::Evidence;
use super::graph::Graph;
use super::names::{ModelName, NodeId, PYTHON_TOOL, ThreadId, ToolName};
use super::reply_facts::{ReplyFacts, UNFINISHED_CALL};
use super::thread::{CaseLink, Kind, Listing, Node};
use crate::model::{Message, ToolCall, Usage};
use crate::render::markup;
use crate::report::{Outcome, StoredMessage, ToolRecord};
use crate::tool::ScriptRun;

/// The nodes that are new or changed, and those that are gone. For a whole thread, all are new.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct ThreadChanges {
    thread: ThreadHead,
    nodes: Vec<NodeView>,
    gone: Vec<NodeId>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct ThreadHead {
    #[serde(flatten)]
    listing: Listing,
    revision: i64,
    active: NodeId,
    /// The nodes in the context box.
    in_box: Vec<NodeId>,
    models: Vec<ModelName>,
    tools: Vec<ToolName>,
    case: Option<CaseLink>,
    can_undo: bool,
    is_without_memory: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Turn"))]
struct NodeView {
    id: NodeId,
    parent: Option<NodeId>,
    #[serde(rename = "type")]
    kind: Kind,
    content: String,
    tokens: u64,
    html: Option<String>,
    position: Option<[f64; 2]>,
    reply: Option<ReplyView>,
    /// Of a compressed node, those that it stands for.
    originals: Vec<NodeId>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Reply"))]
#[serde(rename_all = "camelCase")]
struct ReplyView {
    model: ModelName,
    is_streaming: bool,
    error: Option<String>,
    #[serde(flatten)]
    steps: Steps,
    usage: Usage,
    cost_usd: Option<f64>,
    latency_ms: u64,
    grade: Option<GradeView>,
    /// The prompt and the question that it answered, where the thread's may be others by now.
    prompt: Option<String>,
    question: Option<String>,
    /// Whether it answered other ones, whose words have been erased.
    is_prompt_erased: bool,
    is_question_erased: bool,
}

/// What came before a reply's answer.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct Steps {
    transcript: Vec<StoredMessage>,
    tool_logs: Vec<ToolLog>,
    comes_whole: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
struct ToolLog {
    #[serde(flatten)]
    record: ToolRecord,
    is_running: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "Grade"))]
struct GradeView {
    outcome: Outcome,
    /// As in `v1.2.0, edited`.
    prompt: String,
    evidence: Evidence,
}

/// A reply as far as it has come.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub(super) struct LiveReply {
    thread: ThreadId,
    node: NodeId,
    content: String,
    html: Option<String>,
    steps: Steps,
}

/// JSON is shown as it is, since Markdown would change it.
fn html(reply: &str) -> Option<String> {
    let is_json = reply
        .trim_start()
        .strip_prefix(['{', '['])
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '{', '}', ']']));
    (!is_json).then(|| markup::to_html(reply))
}

impl LiveReply {
    pub(super) fn new(thread: ThreadId, node: NodeId, text: &str, turns: &[Message], comes_whole: bool) -> Self {
        Self { thread, node, content: text.to_owned(), html: html(text), steps: Steps::new(turns, true, comes_whole) }
    }
}

impl Steps {
    fn new(turns: &[Message], is_streaming: bool, comes_whole: bool) -> Self {
        let mut steps = Self { transcript: Vec::new(), tool_logs: Vec::new(), comes_whole };
        let mut open_calls: &[ToolCall] = &[];
        for turn in turns {
            let stored = StoredMessage::new(turn, "");
            if let Some(record) = stored.tool {
                open_calls = open_calls.get(1..).unwrap_or_default();
                steps.tool_logs.push(ToolLog::of_ended(record));
                continue;
            }
            open_calls = &turn.tool_calls;
            if !turn.text().is_empty() {
                let note = turn.attrs.as_ref().map(crate::json::to_text);
                steps.transcript.push(StoredMessage { note, tool_calls: Vec::new(), ..stored });
            }
        }
        steps.tool_logs.extend(open_calls.iter().map(|call| ToolLog::of_open(call, is_streaming)));
        steps
    }
}

impl ToolLog {
    /// A script that fails is a result for the model, and a failure for whoever looks at the call.
    fn of_ended(mut record: ToolRecord) -> Self {
        if record.name == PYTHON_TOOL
            && let Ok(run) = serde_json::from_value::<ScriptRun>(record.result.clone())
        {
            record.error_message = run.failure();
        }
        Self { record, is_running: false }
    }

    fn of_open(call: &ToolCall, is_running: bool) -> Self {
        let record = ToolRecord {
            id: call.id.clone(),
            name: call.name.clone(),
            args: call.arguments.clone(),
            error_message: (!is_running).then(|| UNFINISHED_CALL.to_owned()),
            ..ToolRecord::default()
        };
        Self { record, is_running }
    }
}

impl ReplyView {
    fn new(reply: &ReplyFacts) -> Self {
        let grade = reply.grade.as_ref();
        Self {
            model: reply.model.clone(),
            is_streaming: reply.is_streaming,
            error: reply.error.clone(),
            steps: Steps::new(&reply.turns(), reply.is_streaming, reply.comes_whole),
            usage: reply.usage,
            cost_usd: reply.cost_usd,
            latency_ms: reply.latency_ms,
            grade: grade.map(|grade| GradeView {
                outcome: grade.outcome,
                prompt: grade.prompt.clone(),
                evidence: Evidence::new(&grade.findings, grade.trace.as_ref()),
            }),
            prompt: reply.answered_prompt().map(str::to_owned),
            question: reply.earlier_question.clone(),
            is_prompt_erased: reply.is_prompt_erased,
            is_question_erased: reply.is_question_erased,
        }
    }
}

impl NodeView {
    fn new(node: &Node) -> Self {
        Self {
            id: node.id,
            parent: node.parent,
            kind: node.kind,
            content: node.content.clone(),
            tokens: crate::text::estimated_tokens(&node.content),
            html: if node.kind == Kind::Assistant { html(&node.content) } else { None },
            position: node.position,
            reply: node.reply.as_deref().map(ReplyView::new),
            originals: node.compression.as_ref().map(|it| it.nodes.clone()).unwrap_or_default(),
        }
    }
}

impl ThreadHead {
    fn new(Graph { listing, thread, .. }: &Graph) -> Self {
        Self {
            listing: listing.clone(),
            revision: thread.revision,
            active: thread.active,
            in_box: thread.blocks.iter().filter_map(Block::node).collect(),
            models: thread.models.clone(),
            tools: thread.tools.clone(),
            case: thread.case.clone(),
            can_undo: !thread.removals.is_empty(),
            is_without_memory: thread.is_without_memory,
        }
    }
}

impl ThreadChanges {
    pub(super) fn whole(graph: &Graph) -> Self {
        Self { thread: ThreadHead::new(graph), nodes: graph.present().map(NodeView::new).collect(), gone: Vec::new() }
    }

    pub(super) fn since_it_was_read(graph: &Graph) -> Self {
        Self {
            thread: ThreadHead::new(graph),
            nodes: graph.changed.iter().filter_map(|id| graph.node(*id).ok()).map(NodeView::new).collect(),
            gone: graph.changed.iter().copied().filter(|id| graph.node(*id).is_err()).collect(),
        }
    }
}
