//! Reading and writing threads in the studio's database.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::blocks::Block;
use super::graph::Graph;
use super::names::{NodeId, ThreadId};
use super::news::News;
use super::thread::{Listing, Node};
use super::view::ThreadChanges;
use super::{Result, Studio};
use crate::lock::lock;
use crate::model::Message;
use crate::server::{Refusal, Stored};

fn listing(row: &Row) -> rusqlite::Result<Listing> {
    Ok(Listing { id: row.get(0)?, title: row.get(1)?, folder: row.get(2)?, updated_at: row.get(3)? })
}

fn write_nodes(sql: &Connection, graph: &Graph) -> rusqlite::Result<()> {
    for id in &graph.changed {
        match graph.nodes.get(id) {
            Some(node) => sql.prepare_cached("REPLACE INTO nodes VALUES (?, ?, ?)")?.execute(params![
                graph.listing.id,
                id,
                Stored(node)
            ])?,
            None => sql.execute("DELETE FROM nodes WHERE thread = ? AND id = ?", params![graph.listing.id, id])?,
        };
    }
    Ok(())
}

impl Studio {
    /// The latest first.
    pub(super) fn listings(&self) -> Result<Vec<Listing>> {
        let all = "SELECT id, title, folder, updated_at FROM threads ORDER BY updated_at DESC, id DESC";
        Ok(self.database.read().prepare(all)?.query_map([], listing)?.collect::<Result<_, _>>()?)
    }

    /// A thread as it is now, with its replies as far as they have come.
    pub(super) fn graph(&self, id: ThreadId) -> Result<Graph> {
        let sql = self.database.read();
        let one = "SELECT id, title, folder, updated_at, thread FROM threads WHERE id = ?";
        let found = sql.query_row(one, [id], |row| Ok((listing(row)?, row.get(4)?))).optional()?;
        let (listing, Stored(thread)) = found.ok_or_else(|| Refusal::not_found("thread"))?;
        let live = lock(&self.live);
        let node = |row: &Row| {
            let Stored::<Node>(mut node) = row.get(0)?;
            if let Some(reply) = node.reply.as_mut().filter(|reply| reply.is_streaming) {
                if let Some(live) = live.get(&(id, node.id)) {
                    (node.content, reply.turns) = live.so_far();
                    reply.comes_whole = live.comes_whole;
                } else if !reply.studio.is_some_and(|writer| self.presence.is_another_running(writer)) {
                    reply.is_streaming = false;
                    reply.error = Some("the studio ended before this reply did".to_owned());
                }
            }
            Ok((node.id, node))
        };
        let nodes = sql
            .prepare_cached("SELECT node FROM nodes WHERE thread = ?")?
            .query_map([id], node)?
            .collect::<Result<_, _>>()?;
        Ok(Graph { listing, thread, nodes, changed: Default::default() })
    }

    pub(super) fn create_thread(&self, mut graph: Graph) -> Result<ThreadId> {
        self.database.write(|sql| {
            let Listing { title, folder, updated_at, .. } = &graph.listing;
            let values = params![title, folder, updated_at, graph.thread.revision, Stored(&graph.thread)];
            graph.listing.id =
                sql.query_row("INSERT INTO threads VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id", values, |row| {
                    row.get(0)
                })?;
            write_nodes(sql, &graph)
        })?;
        self.tell(&News::Library);
        Ok(graph.listing.id)
    }

    /// Changes a thread in one commit, and tells the pages what changed.
    pub(super) fn change<T>(&self, id: ThreadId, change: impl FnOnce(&mut Graph) -> Result<T>) -> Result<T> {
        let mut graph = self.graph(id)?;
        let (before, revision) = (graph.listing.clone(), graph.thread.revision);
        let done = change(&mut graph)?;
        graph.thread.revision = revision + 1;
        self.database.write(|sql| {
            let Listing { title, folder, updated_at, .. } = &graph.listing;
            let update = "UPDATE threads SET title = ?, folder = ?, updated_at = ?, thread = ?, revision = revision + 1 WHERE id = ? AND revision = ?";
            match sql.execute(update, params![title, folder, updated_at, Stored(&graph.thread), id, revision])? {
                0 => Err(Refusal::because("another studio has just changed this thread; try again")),
                _ => Ok(write_nodes(sql, &graph)?),
            }
        })?;
        self.tell(&News::Thread(ThreadChanges::since_it_was_read(&graph).into()));
        if before != graph.listing {
            self.tell(&News::Library);
        }
        Ok(done)
    }

    pub(super) fn change_box(&self, id: ThreadId, change: impl FnOnce(&mut Vec<Block>)) -> Result<()> {
        self.change(id, |graph| {
            change(&mut graph.thread.blocks);
            Ok(())
        })
    }

    /// Keeps a reply as far as it has come, in case the studio is killed.
    pub(super) fn keep_partial(&self, thread: ThreadId, node: NodeId, text: &str, turns: &[Message]) -> Result<()> {
        let update = "UPDATE nodes SET node = json_set(node, '$.content', ?, '$.reply.turns', json(?)) WHERE thread = ? AND id = ?";
        Ok(self.database.read().execute(update, params![text, Stored(turns), thread, node]).map(drop)?)
    }
}
