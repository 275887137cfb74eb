//! Which messages memory may read, going by the switches under which their words were typed.

use super::words::Terms;
use crate::studio::Result;
use crate::studio::graph::Graph;
use crate::studio::names::NodeId;
use crate::studio::settings::MemorySettings;
use crate::studio::thread::{Kind, Layers, Node, Withheld};

impl Layers {
    pub(in crate::studio) fn allowed_by(settings: &MemorySettings) -> Self {
        let MemorySettings { enabled, writes_profile, writes_doc, writes_bank, .. } = *settings;
        Self { profile: enabled && writes_profile, doc: enabled && writes_doc, bank: enabled && writes_bank }
    }

    fn shared_with(self, other: Self) -> Self {
        Self { profile: self.profile && other.profile, doc: self.doc && other.doc, bank: self.bank && other.bank }
    }

    /// Whether a job that may change these layers gets this message.
    pub(super) fn may_read(self, message: &Node) -> bool {
        match message.withheld {
            None => true,
            Some(Withheld::FromAllBut(then)) => self.shared_with(then) == self,
            Some(Withheld::FromAllMemory) => false,
        }
    }
}

impl Withheld {
    /// What becomes of words that are typed under these switches, once they are on again.
    pub(in crate::studio) fn under(settings: &MemorySettings) -> Option<Self> {
        if !settings.enabled {
            return Some(Self::FromAllMemory);
        }
        let layers = Layers::allowed_by(settings);
        (!(layers.profile && layers.doc && layers.bank)).then_some(Self::FromAllBut(layers))
    }

    fn combined_with(self, other: Self) -> Self {
        match (self, other) {
            (Self::FromAllBut(own), Self::FromAllBut(others)) => Self::FromAllBut(own.shared_with(others)),
            _ => Self::FromAllMemory,
        }
    }
}

/// Whether the two texts share more than half of the shorter one's words.
fn is_mostly_the_same(before: &str, after: &str) -> bool {
    let [before, after] = [before, after].map(Terms::telling);
    before.shared_with(&after).count() * 2 > before.len().min(after.len())
}

impl Graph {
    /// To be called before a message's words are replaced. The new ones are typed under the present switches, but
    /// mending a typo must not hand memory a message that was kept from it.
    pub(in crate::studio) fn withhold_edit(
        &mut self,
        id: NodeId,
        content: &str,
        settings: &MemorySettings,
    ) -> Result<()> {
        let message = self.node(id)?;
        if message.content == content || !matches!(message.kind, Kind::User | Kind::Assistant) {
            return Ok(());
        }
        let before = message.withheld;
        let still_withheld = before.filter(|_| is_mostly_the_same(&message.content, content));
        self.node_mut(id)?.withheld =
            still_withheld.into_iter().chain(Withheld::under(settings)).reduce(Withheld::combined_with);
        if before == Some(Withheld::FromAllMemory) {
            // Its replies may repeat the old words.
            let answers_it = |node: &&Node| {
                node.kind == Kind::Assistant && self.question_of(node.id).is_some_and(|question| question.id == id)
            };
            let replies: Vec<NodeId> = self.nodes.values().filter(answers_it).map(|reply| reply.id).collect();
            for reply in replies {
                self.node_mut(reply)?.withheld = before;
            }
        }
        Ok(())
    }
}
