//! Notices an app that passes without asking a model, where its base asked one.
//!
//! The work tree may hold a cache that git ignores, and that the base's copy therefore lacks. The candidate then gives
//! the answers of earlier code, and the change is never run.

use crate::config::SuiteConfig;
use crate::error::{Error, ErrorKind, Problem};
use crate::report::Head;

/// Whether it is an app that made no call, and that may have answered from a cache.
pub(super) fn is_silent(suite: &SuiteConfig, made_no_call: bool) -> bool {
    made_no_call && suite.app.as_ref().is_some_and(|app| !app.reuse)
}

pub(super) fn doubt(suite: &SuiteConfig, base_name: &str, base: &Head, candidate: &Head) -> Option<Error> {
    let has_gone_silent = base.summary.calls > 0 && candidate.summary.pass > 0;
    if !(is_silent(suite, candidate.summary.calls == 0) && has_gone_silent) {
        return None;
    }
    let message = format!(
        "the app called a model on `{base_name}`, and no call came through now, so its answers may be from before this change"
    );
    let hint = "empty its cache, or turn that off through `app.env`; if it keeps no answers, set `app.reuse`";
    Some(Error::new(ErrorKind::Inconclusive, Problem::new(message).hint(hint)))
}
