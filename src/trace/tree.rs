//! The steps as a tree of arguments for and against the decision.

use serde::{Deserialize, Serialize};

use super::{Decision, Discussion, Reasoning, Relation, Step};

/// A sealed trace as a debate. [`TraceHandle`](super::TraceHandle) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ArgumentTree {
    /// The question.
    pub discussion: Discussion,
    /// The answer, which is the tree's root.
    pub decision: Decision,
    /// In reading order: each is followed by all that is below it.
    pub arguments: Vec<Argument>,
}

/// A step in its place in an [`ArgumentTree`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    /// The step. Here its `is_pro` says whether it supports its parent.
    #[serde(flatten)]
    pub step: Step,
    /// The parent of its first relation.
    pub parent_id: Option<String>,
    /// 0 without a parent, else one more than the parent's.
    pub level: usize,
    /// Its stance in the end: to oppose an objection is to support the decision.
    pub supports_decision: bool,
    /// Its further relations.
    pub cross_links: Vec<Relation>,
}

impl Reasoning {
    /// Every step once, even where the reasoning is invalid: a cycle is cut open, and unknown steps are passed over.
    pub(crate) fn arguments(&self) -> Vec<Argument> {
        let count = self.steps.len();
        let (mut links, mut children) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (parent, child, relation) in self.links() {
            children[parent].extend(links[child].is_empty().then_some(child));
            links[child].push(relation);
        }
        let (mut arguments, mut is_placed) = (Vec::<Argument>::with_capacity(count), vec![false; count]);
        for root in (0..count).filter(|at| links[*at].is_empty()).chain(0..count) {
            // A chain may be too long for recursion.
            let mut stack = vec![(root, None::<usize>)];
            while let Some((at, parent)) = stack.pop() {
                if std::mem::replace(&mut is_placed[at], true) {
                    continue;
                }
                let (parent, mut further) = (parent.map(|parent| &arguments[parent]), links[at].iter().copied());
                let is_pro = parent.and_then(|_| further.next()).map_or(self.steps[at].is_pro, |first| first.is_pro);
                let argument = Argument {
                    step: Step { is_pro, ..self.steps[at].clone() },
                    parent_id: parent.map(|parent| parent.step.id.clone()),
                    level: parent.map_or(0, |parent| parent.level + 1),
                    supports_decision: is_pro == parent.is_none_or(|parent| parent.supports_decision),
                    cross_links: further.cloned().collect(),
                };
                stack.extend(children[at].iter().rev().map(|child| (*child, Some(arguments.len()))));
                arguments.push(argument);
            }
        }
        arguments
    }
}
