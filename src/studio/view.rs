//! A thread as a page gets it.

use serde_json::{Value, json};

use super::evidence::Evidence;
use super::graph::Graph;
use super::thread::{Kind, Node};
use crate::render::markup;

/// JSON is shown as it is, since Markdown would change it.
pub(super) fn html(reply: &str) -> Option<String> {
    let is_json = reply
        .trim_start()
        .strip_prefix(['{', '['])
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '{', '}', ']']));
    (!is_json).then(|| markup::to_html(reply))
}

fn node(node: &Node) -> Value {
    let mut view = json!(node);
    view["tokens"] = crate::text::estimated_tokens(&node.content).into();
    if node.kind == Kind::Assistant {
        view["html"] = html(&node.content).into();
    }
    if let Some(grade) = node.reply.as_ref().and_then(|reply| reply.grade.as_ref()) {
        view["verdict"] = json!(Evidence::new(&grade.findings, grade.trace.as_ref()));
    }
    if let Some(compression) = &node.compression {
        view["compression"] = json!({"nodes": compression.nodes});
    }
    view
}

fn head(Graph { listing, thread, .. }: &Graph) -> Value {
    let mut head = json!(listing);
    let rest = json!({
        "revision": thread.revision,
        "active": thread.active,
        "models": thread.models,
        "tools": thread.tools,
        "case": thread.case,
        "canUndo": !thread.removals.is_empty(),
    });
    head.as_object_mut().zip(rest.as_object()).into_iter().for_each(|(head, rest)| head.extend(rest.clone()));
    head
}

pub(super) fn whole(graph: &Graph) -> Value {
    json!({"thread": head(graph), "nodes": graph.present().map(node).collect::<Vec<_>>()})
}

pub(super) fn changes(graph: &Graph) -> Value {
    let (present, gone): (Vec<_>, Vec<_>) = graph.changed.iter().copied().partition(|id| graph.node(*id).is_ok());
    let nodes: Vec<_> = present.iter().filter_map(|id| graph.nodes.get(id)).map(node).collect();
    json!({"type": "thread", "thread": head(graph), "nodes": nodes, "gone": gone})
}
