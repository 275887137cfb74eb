//! A message goes in, and each model's reply becomes a branch.

use std::sync::Arc;

use super::blocks::{self, Block};
use super::graph::Graph;
use super::memory::WriterJob;
use super::names::{ModelName, NodeId, ThreadId};
use super::presence::StudioId;
use super::progress::Live;
use super::reply::Job;
use super::reply_facts::ReplyFacts;
use super::settings::MemorySettings;
use super::thread::{Kind, Layers, Node, UNTITLED, Withheld};
use super::{Result, Studio};
use crate::lock::lock;
use crate::server::Refusal;

const MAX_MODELS: usize = 16;
const TITLE_INSTRUCTIONS: &str = "Give a title of at most six words for a conversation that starts with the user's message, \
                                  in that message's language. Do not answer the message. Reply with the title alone.";

/// A question whose replies have their nodes, and nothing in them yet.
struct Round {
    /// The box up to the question.
    blocks: Vec<Block>,
    replies: Vec<(NodeId, ModelName)>,
}

impl Graph {
    fn open_round(&mut self, question: NodeId, models: Vec<ModelName>, studio: StudioId) -> Result<Round> {
        super::settings::within("the number of models", models.len(), 1..=MAX_MODELS)?;
        let mut round = Round { blocks: self.thread.blocks.clone(), replies: Vec::new() };
        let asked_with = Some(self.messages_in_box()).filter(|in_box| *in_box != self.messages_down_to(question));
        for model in models {
            let reply = Some(
                ReplyFacts {
                    model: model.clone(),
                    is_streaming: true,
                    studio: Some(studio),
                    asked_with: asked_with.clone(),
                    ..ReplyFacts::default()
                }
                .into(),
            );
            self.thread.active = self.add(question, Node { reply, ..Node::new(Kind::Assistant, "") })?;
            round.replies.push((self.thread.active, model));
            // Each reply's tab brings back the box that it was asked with.
            self.thread.blocks.clone_from(&round.blocks);
            self.thread.blocks.push(Block::Node { node: self.thread.active });
            self.remember_place();
        }
        Ok(round)
    }

    /// Notes that memory is about to be searched for this question, where it is searched at all.
    fn note_lookup(&mut self, question: NodeId, memory: &MemorySettings) {
        let is_searched = memory.enabled && memory.auto_inject && !self.thread.is_without_memory;
        self.thread.hits_are_for = is_searched.then_some(question);
    }
}

impl Studio {
    /// The message is stored before this returns. All that follows happens in the background.
    pub(super) fn send(self: &Arc<Self>, thread: ThreadId, message: String) -> Result<()> {
        let memory = self.settings()?.memory;
        let layers = Layers::allowed_by(&memory);
        let (round, question, is_first) = self.change(thread, |graph| {
            if message.trim().is_empty() {
                return Err(Refusal::because("the message is empty"));
            }
            if graph.node(graph.thread.active)?.is_streaming() {
                return Err(Refusal::because("wait for this reply, or stop it"));
            }
            let (models, is_first) = (self.chat_models(graph)?, graph.has_no_message());
            let question = graph.add(
                graph.thread.active,
                Node { withheld: Withheld::under(&memory), ..Node::new(Kind::User, &message) },
            )?;
            blocks::place(&mut graph.thread.blocks, Block::Node { node: question }, None);
            graph.note_lookup(question, &memory);
            let round = graph.open_round(question, models, self.presence.id)?;
            self.go_live(thread, &round);
            Ok((round, question, is_first))
        })?;
        let studio = Arc::clone(self);
        tokio::spawn(async move {
            studio.answer_with_memory(thread, round, &message, is_first).await;
            let job = WriterJob { thread, node: question, is_first, layers };
            // A title is a nicety, and its failure no news.
            let _ = tokio::join!(studio.name_thread(thread, &message), studio.write_memory(job));
        });
        Ok(())
    }

    /// Asks again, with these models or else the thread's, for siblings of the replies to a node.
    pub(super) fn retry(self: &Arc<Self>, thread: ThreadId, question: NodeId, model: Option<ModelName>) -> Result<()> {
        let memory = self.settings()?.memory;
        let (round, message, has_its_hits) = self.change(thread, |graph| {
            if graph.node(question)?.kind != Kind::User {
                return Err(Refusal::because(
                    "only your own message can be asked again; if it is in a summary, decompress that first",
                ));
            }
            let message = graph.node(question)?.content.clone();
            if message.trim().is_empty() {
                return Err(Refusal::because("the message is empty; edit it first"));
            }
            graph.end_box_with(question)?;
            let has_its_hits = graph.thread.hits_are_for == Some(question);
            graph.note_lookup(question, &memory);
            let models = model.map_or_else(|| self.chat_models(graph), |model| Ok(vec![model]))?;
            let round = graph.open_round(question, models, self.presence.id)?;
            self.go_live(thread, &round);
            Ok((round, message, has_its_hits))
        })?;
        if has_its_hits {
            // Another search would bring back the hits that the user has taken out.
            self.answer(thread, round);
        } else {
            let studio = Arc::clone(self);
            tokio::spawn(async move { studio.answer_with_memory(thread, round, &message, false).await });
        }
        Ok(())
    }

    fn go_live(&self, thread: ThreadId, round: &Round) {
        lock(&self.live).extend(round.replies.iter().map(|(node, _)| ((thread, *node), Live::default())));
    }

    async fn answer_with_memory(self: &Arc<Self>, thread: ThreadId, mut round: Round, message: &str, is_first: bool) {
        // Without its memories the question can still be asked.
        if let Err(refusal) = self.inject(thread, message, is_first, &mut round.blocks).await {
            self.tell_trouble("Memory was not added", &refusal);
        }
        self.answer(thread, round);
    }

    async fn inject(&self, thread: ThreadId, message: &str, is_first: bool, asked: &mut Vec<Block>) -> Result<()> {
        let injection = self.injection(&self.graph(thread)?, message, is_first).await?;
        let before = asked.clone();
        injection.apply(asked);
        if before == *asked { Ok(()) } else { self.change_box(thread, |blocks| injection.apply(blocks)) }
    }

    fn answer(self: &Arc<Self>, thread: ThreadId, Round { blocks, replies }: Round) {
        let asked = self.graph(thread).and_then(|graph| Ok(Arc::new((self.assemble(&graph, &blocks)?, graph))));
        for (node, model) in replies {
            tokio::spawn(Job { studio: Arc::clone(self), thread, node, model }.run(asked.clone()));
        }
    }

    pub(super) fn stop_replies(&self, thread: ThreadId, is_meant: impl Fn(NodeId) -> bool) {
        let live = lock(&self.live);
        live.iter()
            .filter(|((own, node), _)| *own == thread && is_meant(*node))
            .for_each(|(_, live)| live.stop.cancel());
    }

    async fn name_thread(&self, thread: ThreadId, message: &str) -> Result<()> {
        let is_unnamed = |graph: &Graph| graph.listing.title == UNTITLED && !graph.thread.is_named_by_hand;
        let (graph, settings) = (self.graph(thread)?, self.settings()?);
        if !is_unnamed(&graph) {
            return Ok(());
        }
        let model = settings.title_model.or(settings.compression_model);
        let said =
            self.ask(model.as_ref(), &graph, TITLE_INSTRUCTIONS, &crate::text::clip(message, 2000).into()).await?;
        let line =
            said.trim().lines().next().unwrap_or_default().trim_matches(['"', '\'', '“', '”', '*', '#', '.', ' ']);
        let title = super::settings::name(&crate::text::clip_words(line, 60))?;
        self.change(thread, |graph| {
            if is_unnamed(graph) {
                graph.listing.title = title;
            }
            Ok(())
        })
    }
}
