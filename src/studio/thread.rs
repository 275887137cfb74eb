//! What is stored of a conversation.

use serde::{Deserialize, Serialize};

use super::blocks::Block;
use super::memory::Sheet;
use super::names::{FolderId, ModelName, NodeId, ThreadId, ToolName};
use crate::check::Finding;
use crate::model::{Role, Usage};
use crate::report::{Outcome, Sample, StoredMessage, ToolRecord};
use crate::trace::Reasoning;

pub(super) const UNTITLED: &str = "New Chat";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Folder {
    pub(super) id: FolderId,
    pub(super) name: String,
    /// The root of its new threads, unless it is empty.
    pub(super) system_prompt: String,
    pub(super) top_k_folder: usize,
    pub(super) top_k_user: usize,
    pub(super) doc: Sheet,
}

/// What the list of threads shows.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    pub(super) id: ThreadId,
    pub(super) title: String,
    pub(super) folder: Option<FolderId>,
    /// When something was last said in it.
    pub(super) updated_at: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Thread {
    /// Rises with each change, so that a page can tell that it missed one.
    pub(super) revision: i64,
    pub(super) is_named_by_hand: bool,
    pub(super) active: NodeId,
    /// The context box.
    pub(super) blocks: Vec<Block>,
    /// Those that the next message goes to. Without any, the default ones.
    pub(super) models: Vec<ModelName>,
    pub(super) tools: Vec<ToolName>,
    pub(super) case: Option<CaseLink>,
    /// The deletions that can be undone, the latest last.
    pub(super) removals: Vec<Removal>,
    pub(super) last_node: NodeId,
}

/// The case that a thread was opened from, whose checks grade its replies.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CaseLink {
    /// The project's folder.
    pub(super) project: std::path::PathBuf,
    pub(super) suite: String,
    pub(super) case_id: String,
    /// The case's input as the thread began with it.
    pub(super) input: String,
    pub(super) prompt_id: String,
    /// The prompt's file, where it has no id and no version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) path: Option<String>,
    /// The version that the root was opened from or saved as, and its text.
    pub(super) version: String,
    pub(super) prompt: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Removal {
    pub(super) node: NodeId,
    pub(super) undo: Undo,
}

/// The active node and the box before a change, and a hash of them after it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Undo {
    pub(super) active: NodeId,
    pub(super) blocks: Vec<Block>,
    pub(super) after: crate::dataset::CaseKey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    #[default]
    System,
    User,
    Assistant,
    Compressed,
}

impl Kind {
    pub(super) fn role(self) -> Role {
        match self {
            Self::System | Self::Compressed => Role::System,
            Self::User => Role::User,
            Self::Assistant => Role::Assistant,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node {
    pub(super) id: NodeId,
    pub(super) parent: Option<NodeId>,
    #[serde(rename = "type")]
    pub(super) kind: Kind,
    pub(super) content: String,
    /// Where it was dragged to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) position: Option<[f64; 2]>,
    #[serde(default)]
    pub(super) created_at: i64,
    #[serde(default)]
    pub(super) updated_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) reply: Option<Box<ReplyFacts>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) compression: Option<Box<Compression>>,
    /// The node whose deletion took it away.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) removed_with: Option<NodeId>,
}

/// What a compressed node stands for.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Compression {
    /// The originals, from the top down.
    pub(super) nodes: Vec<NodeId>,
    /// Those of them that were in the box.
    pub(super) in_box: Vec<NodeId>,
    pub(super) meta_instructions: MetaInstructions,
    pub(super) undo: Option<Undo>,
}

impl Compression {
    pub(super) fn message(&self, summary: &str) -> String {
        let MetaInstructions { language, format, role } = &self.meta_instructions;
        let wishes = [("Language", language), ("Format", format), ("Your role", role)].into_iter();
        let wishes = wishes.filter_map(|(name, wish)| {
            Some(format!("\n{name}: {}", wish.as_ref().filter(|wish| !wish.trim().is_empty())?))
        });
        format!("A summary of a part of this conversation:\n{summary}{}", wishes.collect::<String>())
    }
}

/// What the user asked of later replies, in the stretch that was compressed.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct MetaInstructions {
    language: Option<String>,
    format: Option<String>,
    role: Option<String>,
}

/// How an assistant's node came about.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ReplyFacts {
    pub(super) model: ModelName,
    pub(super) is_streaming: bool,
    pub(super) error: Option<String>,
    pub(super) tool_logs: Vec<ToolRecord>,
    /// The turns of a flow that led up to it.
    pub(super) transcript: Vec<StoredMessage>,
    pub(super) usage: Usage,
    pub(super) cost_usd: Option<f64>,
    pub(super) latency_ms: u64,
    pub(super) grade: Option<Grade>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grade {
    pub(super) outcome: Outcome,
    pub(super) findings: Vec<Finding>,
    /// Which prompt it answered, as in `v1.2.0, edited`.
    pub(super) prompt: String,
    /// That prompt's words, which outlast an edit of the root.
    #[serde(default, rename = "promptText", skip_serializing_if = "Option::is_none")]
    pub(super) prompt_text: Option<String>,
    pub(super) trace: Option<Reasoning>,
}

/// The prompt that a graded reply answered.
pub(super) struct Answered {
    pub(super) label: String,
    pub(super) text: String,
}

impl Node {
    pub(super) fn new(kind: Kind, content: impl Into<String>) -> Self {
        Self { kind, content: content.into(), ..Self::default() }
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.is_streaming)
    }

    /// Takes a sample's answer, and with a `prompt`, its grade. Its first `context` messages are those that it was given.
    pub(super) fn take_sample(&mut self, sample: Sample, context: usize, prompt: Option<Answered>) {
        let mut own: Vec<StoredMessage> = sample.messages.into_iter().skip(context).collect();
        let tool_logs = own.iter().filter_map(|said| said.tool.clone()).collect();
        own.retain(|said| said.content.as_ref().is_some_and(|text| !text.is_empty()));
        let answer = own
            .iter()
            .rposition(|said| said.role == Role::Assistant && said.tool_calls.is_empty())
            .map(|at| own.remove(at));
        self.content = answer.and_then(|said| said.content).unwrap_or_default();
        let has_failed = matches!(sample.outcome, Outcome::Error | Outcome::NoEvidence);
        let reply = self.reply.get_or_insert_default();
        **reply = ReplyFacts {
            model: reply.model.clone(),
            is_streaming: false,
            error: sample.findings.first().filter(|_| has_failed).map(|finding| finding.message.clone()),
            tool_logs,
            transcript: own,
            usage: sample.usage,
            cost_usd: sample.cost_usd,
            latency_ms: sample.latency_ms,
            grade: prompt.map(|Answered { label, text }| Grade {
                outcome: sample.outcome,
                findings: sample.findings,
                prompt: label,
                prompt_text: Some(text),
                trace: sample.trace,
            }),
        };
    }
}
