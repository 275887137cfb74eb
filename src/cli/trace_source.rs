//! The flags that choose stored traces, which `trace` and `add-case` share.

use std::path::PathBuf;

use super::context::Context;
use crate::error::{Problem, Result};
use crate::files;
use crate::server::{DEFAULT_TENANT, TraceStore};
use crate::text::{count, quoted_list};
use crate::trace::{Client, FileSink, Page, Query, Sink, Status, Trace, TraceError, ValidationStats};

#[derive(clap::Args)]
pub(super) struct Source {
    /// Use this file of trace events [default: the database of `trace serve`]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Use this tenant's traces in the database
    #[arg(long, value_name = "ID", conflicts_with = "file")]
    tenant: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct Filters {
    /// Only this agent's traces
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// Only this workflow's traces
    #[arg(long, value_name = "ID")]
    workflow: Option<String>,
}

impl Filters {
    pub(super) fn query(&self) -> Query {
        Query { agent_id: self.agent.clone(), workflow_id: self.workflow.clone(), ..Query::default() }
    }
}

impl Source {
    fn store(&self) -> Result<TraceStore, Problem> {
        TraceStore::open(self.tenant.as_deref().unwrap_or(DEFAULT_TENANT))
    }

    /// The file's traces, if one is named, with a warning for its lines that are no events.
    fn in_file(&self, context: &mut Context) -> Result<Option<Vec<Trace>>> {
        let Some(path) = &self.file else { return Ok(None) };
        files::open_text(path)?;
        let (traces, skipped) = FileSink::new(path).replay(|_| true)?;
        if let Some(&first) = skipped.first() {
            let problem =
                Problem::new(format!("this is no whole event; {} passed over in all", count(skipped.len(), "line")));
            if traces.is_empty() {
                return Err(problem
                    .at(path, first)
                    .hint("name a file that a file sink or `trace mcp --file` wrote")
                    .into());
            }
            context.found.warn(problem.at(path, first));
        }
        Ok(Some(traces))
    }

    pub(super) fn writer(&self, context: &mut Context) -> Result<Client> {
        // Reading it refuses a file of another kind, which events would spoil.
        if self.file.as_ref().is_some_and(|path| path.is_file()) {
            self.in_file(context)?;
        }
        Ok(match &self.file {
            Some(path) => files::check_writable(path).map(|()| Client::with_sink(FileSink::new(path)))?,
            None => Client::with_sink(self.store()?),
        })
    }

    pub(super) async fn list(&self, query: &Query, context: &mut Context) -> Result<Page> {
        Ok(match self.in_file(context)? {
            Some(traces) => query.select(traces),
            None => self.store()?.list(query).await?,
        })
    }

    pub(super) async fn stats(&self, context: &mut Context) -> Result<ValidationStats> {
        Ok(match self.in_file(context)? {
            Some(traces) => ValidationStats::of_traces(&traces),
            None => self.store()?.stats().await?,
        })
    }

    /// The trace whose id is this, or is the only one to begin so.
    pub(super) async fn find(&self, start: &str, context: &mut Context) -> Result<Trace> {
        let only = |ids: Vec<String>| match ids.as_slice() {
            [] => Err(Problem::new(TraceError::NotFound(start.to_owned()).to_string())
                .hint("`promptmgr trace list` lists them")),
            [only] => Ok(only.clone()),
            _ if ids.iter().any(|id| id == start) => Ok(start.to_owned()),
            _ => Err(Problem::new(format!("several ids begin so: {}", quoted_list(ids.iter().take(5))))
                .hint("give more of it")),
        };
        let Some(mut traces) = self.in_file(context)? else {
            let store = self.store()?;
            return Ok(store.get(&only(store.ids_from(start)?)?).await?);
        };
        traces.retain(|trace| trace.trace_id.starts_with(start));
        let id = only(traces.iter().map(|trace| trace.trace_id.clone()).collect())?;
        Ok(traces.into_iter().find(|trace| trace.trace_id == id).ok_or(TraceError::NotFound(id))?)
    }

    /// Every sealed trace that passes the filters, the newest first.
    pub(super) async fn sealed(&self, filters: &Filters, context: &mut Context) -> Result<Vec<Trace>> {
        let query = filters.query().status(Status::Sealed).limit(1000);
        if let Some(traces) = self.in_file(context)? {
            return Ok(traces.into_iter().rev().filter(|trace| query.admits(trace)).collect());
        }
        let (store, mut all) = (self.store()?, Vec::new());
        for page in 1.. {
            let page = store.list(&query.clone().page(page)).await?;
            if page.traces.is_empty() {
                break;
            }
            all.extend(page.traces);
        }
        Ok(all)
    }
}
