//! Traces in SQLite: their events, and beside those, what lists and counts go by.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};

use super::{Database, Stored, new_secret};
use crate::error::Problem;
use crate::trace::{Event, Page, Query, Sink, Status, Trace, TraceError, ValidationStats};

pub(crate) const DEFAULT_TENANT: &str = "default";

const MIGRATIONS: &[&str] = &["
    CREATE TABLE traces (
        number INTEGER PRIMARY KEY, tenant TEXT NOT NULL, id TEXT NOT NULL, started_at TEXT NOT NULL,
        agent_id TEXT, workflow_id TEXT, status TEXT NOT NULL, validation TEXT NOT NULL DEFAULT 'null', score REAL,
        UNIQUE (tenant, id)
    );
    CREATE INDEX traces_by_time ON traces (tenant, started_at);
    CREATE TABLE events (
        number INTEGER PRIMARY KEY, trace INTEGER NOT NULL REFERENCES traces, key TEXT NOT NULL, event TEXT NOT NULL,
        UNIQUE (trace, key)
    );
    CREATE TABLE server (key TEXT NOT NULL);
"];

/// The traces of one tenant. No query of it can reach another's.
#[derive(Clone)]
pub(crate) struct TraceStore {
    pub(crate) database: Arc<Database>,
    tenant: String,
}

impl TraceStore {
    pub(crate) fn open(tenant: &str) -> Result<Self, Problem> {
        Ok(Self { database: Database::open("traces.db", MIGRATIONS)?.into(), tenant: tenant.to_owned() })
    }

    pub(super) fn of(&self, tenant: &str) -> Self {
        Self { database: Arc::clone(&self.database), tenant: tenant.to_owned() }
    }

    /// The user's key, or else one that is made once, so that clients outlast a restart.
    pub(crate) fn key(&self) -> Result<(String, bool), TraceError> {
        if let Some(chosen) = std::env::var("PROMPTMGR_TRACE_KEY").ok().filter(|key| !key.trim().is_empty()) {
            return Ok((chosen.trim().to_owned(), true));
        }
        self.database.write(|sql| {
            sql.execute("INSERT INTO server SELECT ? WHERE NOT EXISTS (SELECT 1 FROM server)", [new_secret()])?;
            Ok((sql.query_row("SELECT key FROM server", [], |row| row.get(0))?, false))
        })
    }

    /// Stores the events that it can, in one commit, and gives the position and the fault of each other one.
    pub(super) fn add(&self, events: Vec<Result<Event, TraceError>>) -> Result<Vec<(usize, TraceError)>, TraceError> {
        let events: Vec<_> = events.into_iter().map(|event| event?.checked()).collect();
        let sound = events.iter().enumerate().filter_map(|(at, event)| Some((at, event.as_ref().ok()?)));
        let last_of_key: HashMap<_, _> = sound.map(|(at, event)| ((&event.trace_id, &event.event_key), at)).collect();
        self.database.write(|sql| {
            let mut refused = Vec::new();
            for (at, event) in events.iter().enumerate() {
                let is_last = |event: &Event| last_of_key.get(&(&event.trace_id, &event.event_key)) == Some(&at);
                match event.as_ref().map_err(Clone::clone).and_then(|event| self.add_one(sql, event, is_last(event))) {
                    Err(error @ TraceError::Sink(_)) => return Err(error),
                    added => refused.extend(added.err().map(|error| (at, error))),
                }
            }
            Ok(refused)
        })
    }

    fn add_one(&self, sql: &Connection, event: &Event, is_last_of_key: bool) -> Result<(), TraceError> {
        let starts = event.kind == "trace.started";
        if starts {
            sql.prepare_cached("INSERT OR IGNORE INTO traces (tenant, id, started_at, status) VALUES (?, ?, ?, ?)")?
                .execute(params![self.tenant, event.trace_id, event.timestamp, Stored(Status::Active)])?;
        }
        let (number, status) = self.find(sql, &event.trace_id)?;
        if status != Status::Active && !event.is_beside() {
            let stored: Option<Stored<Event>> = sql
                .prepare_cached("SELECT event FROM events WHERE trace = ? AND key = ?")?
                .query_row(params![number, event.event_key], |row| row.get(0))
                .optional()?;
            // A resent event is the stored one, or one that the stored one had replaced.
            let is_resent = stored.is_some_and(|Stored(stored)| {
                stored.payload == event.payload
                    || (!event.closes() && (!is_last_of_key || event.timestamp < stored.timestamp))
            });
            return if is_resent { Ok(()) } else { Err(TraceError::Closed(status)) };
        }
        sql.prepare_cached(
            "INSERT INTO events (trace, key, event) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET event = excluded.event \
             WHERE event -> 'payload' != excluded.event -> 'payload'",
        )?
        .execute(params![number, event.event_key, Stored(event)])?;
        if starts || event.closes() {
            let Trace { subject, status, validation_status, quality_score, .. } = fold(sql, number)?;
            sql.prepare_cached("UPDATE traces SET agent_id = ?, workflow_id = ?, status = ?, validation = ?, score = ? WHERE number = ?")?
                .execute(params![subject.agent_id, subject.workflow_id, Stored(status), Stored(validation_status), quality_score, number])?;
        }
        Ok(())
    }

    fn find(&self, sql: &Connection, id: &str) -> Result<(i64, Status), TraceError> {
        sql.prepare_cached("SELECT number, status FROM traces WHERE tenant = ? AND id = ?")?
            .query_row([&self.tenant, id], |row| Ok((row.get(0)?, row.get::<_, Stored<_>>(1)?.0)))
            .optional()?
            .ok_or_else(|| TraceError::NotFound(crate::text::clip(id, 200).into()))
    }

    /// A few of the ids that begin so, the shortest first.
    pub(crate) fn ids_from(&self, start: &str) -> Result<Vec<String>, TraceError> {
        let sql = self.database.read();
        let mut ids = sql.prepare(
            "SELECT id FROM traces WHERE tenant = ?1 AND substr(id, 1, length(?2)) = ?2 ORDER BY id LIMIT 5",
        )?;
        Ok(ids.query_map([&self.tenant, start], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

fn fold(sql: &Connection, number: i64) -> rusqlite::Result<Trace> {
    let mut events = sql.prepare_cached("SELECT event FROM events WHERE trace = ? ORDER BY number")?;
    let events: Vec<Event> =
        events.query_map([number], |row| Ok(row.get::<_, Stored<_>>(0)?.0))?.collect::<Result<_, _>>()?;
    Ok(Trace::from_events(&events))
}

#[async_trait::async_trait]
impl Sink for TraceStore {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        self.add(events.iter().cloned().map(Ok).collect())?.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    async fn get(&self, id: &str) -> Result<Trace, TraceError> {
        let sql = self.database.read();
        Ok(fold(&sql, self.find(&sql, id)?.0)?)
    }

    async fn list(&self, query: &Query) -> Result<Page, TraceError> {
        const MATCHING: &str = "FROM traces WHERE tenant = ?1 AND (?2 IS NULL OR status = ?2) \
                                AND (?3 IS NULL OR agent_id = ?3) AND (?4 IS NULL OR workflow_id = ?4)";
        let sql = self.database.read();
        let filters = params![self.tenant, query.status.map(Stored), query.agent_id, query.workflow_id];
        let total: u32 = sql.query_row(&format!("SELECT count(*) {MATCHING}"), filters, |row| row.get(0))?;
        let (page, before) = query.empty_page(total as usize);
        let order = format!("ORDER BY started_at DESC, number DESC LIMIT {} OFFSET {before}", page.limit);
        let mut numbers = sql.prepare(&format!("SELECT number {MATCHING} {order}"))?;
        let traces = numbers.query_map(filters, |row| fold(&sql, row.get(0)?))?.collect::<Result<_, _>>()?;
        Ok(Page { traces, ..page })
    }

    async fn stats(&self) -> Result<ValidationStats, TraceError> {
        let sql = self.database.read();
        let mut all = sql.prepare("SELECT status, validation, score FROM traces WHERE tenant = ?")?;
        let rows = all.query_map([&self.tenant], |row| {
            Ok((row.get::<_, Stored<_>>(0)?.0, row.get::<_, Stored<_>>(1)?.0, row.get(2)?))
        })?;
        Ok(ValidationStats::of(rows.collect::<Result<Vec<_>, _>>()?))
    }
}
