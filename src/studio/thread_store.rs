//! Reading and writing threads in the studio's database.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::blocks::Block;
use super::graph::Graph;
use super::names::{NodeId, ThreadId};
use super::thread::{Listing, Node};
use super::{Result, Studio};
use crate::lock::lock;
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
            match (live.get(&(id, node.id)), node.reply.as_mut().filter(|reply| reply.is_streaming)) {
                (Some(live), Some(reply)) => {
                    (node.content, reply.tool_logs) = (live.text.clone(), live.tool_logs.clone())
                }
                (None, Some(reply)) => {
                    (reply.is_streaming, reply.error) =
                        (false, Some("the studio ended before this reply did".to_owned()))
                }
                (_, None) => {}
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
        self.tell_changed("library");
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
        self.tell(&super::view::changes(&graph));
        if before != graph.listing {
            self.tell_changed("library");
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
    pub(super) fn keep_partial(&self, thread: ThreadId, node: NodeId, text: &str) -> Result<()> {
        let update = "UPDATE nodes SET node = json_set(node, '$.content', ?) WHERE thread = ? AND id = ?";
        Ok(self.database.read().execute(update, params![text, thread, node]).map(drop)?)
    }
}
