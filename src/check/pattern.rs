//! JavaScript regular expressions, with a bound on their running time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(1);

/// A match cannot be stopped, so one past its deadline keeps a core busy until the process ends.
/// After this many, the pattern is not tried again.
const MAX_OVERRUNS: usize = 3;

type Job = (Arc<regress::Regex>, Vec<u16>, mpsc::Sender<bool>);

thread_local! {
    /// The thread that matches for this one, kept because starting one costs more than most matches.
    static MATCHER: std::cell::Cell<Option<mpsc::Sender<Job>>> = const { std::cell::Cell::new(None) };
}

#[derive(Debug)]
pub(crate) struct Pattern {
    regex: Arc<regress::Regex>,
    overruns: AtomicUsize,
}

impl Pattern {
    pub(crate) fn new(source: &str, ignore_case: bool) -> Result<Self, String> {
        let regex =
            regress::Regex::from_unicode(source.encode_utf16().map(u32::from), if ignore_case { "i" } else { "" })
                .map_err(|cause| format!("the pattern `{source}` is not valid: {cause}"))?;
        Ok(Self { regex: Arc::new(regex), overruns: AtomicUsize::new(0) })
    }

    /// A way of typing a pattern that is valid, and never matches what was meant.
    pub(super) fn slip(source: &str) -> Option<&'static str> {
        let flags = source.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')).map(|(_, flags)| flags);
        if flags.is_some_and(|flags| flags.chars().all(|flag| "gimsu".contains(flag))) {
            Some(
                "a pattern has no slashes around it, and `ignoreCase` in place of `i`; write `[/]` to match a first slash",
            )
        } else {
            source.contains('\u{8}').then_some(r"the pattern holds a backspace; in JSON, a word boundary is `\\b`")
        }
    }

    /// Whether the pattern matches somewhere in `text`, or why that is not known.
    pub(crate) fn is_match(&self, text: &str) -> Result<bool, String> {
        let too_slow =
            || format!("the pattern runs past the limit of {} s; remove its nested repetition", DEADLINE.as_secs());
        if self.overruns.load(Ordering::Relaxed) >= MAX_OVERRUNS {
            return Err(too_slow());
        }
        let matcher = MATCHER.take().map_or_else(start_matcher, Ok)?;
        let (reply, answer) = mpsc::channel();
        // JavaScript counts in UTF-16 units. If the send fails, so does the wait below.
        let _ = matcher.send((Arc::clone(&self.regex), text.encode_utf16().collect(), reply));
        let found = answer.recv_timeout(DEADLINE).map_err(|_| {
            self.overruns.fetch_add(1, Ordering::Relaxed);
            too_slow()
        })?;
        MATCHER.set(Some(matcher));
        Ok(found)
    }
}

fn start_matcher() -> Result<mpsc::Sender<Job>, String> {
    let (matcher, jobs) = mpsc::channel::<Job>();
    let work = move || {
        for (regex, text, reply) in jobs {
            let _ = reply.send(regex.find_from_ucs2(&text, 0).next().is_some());
        }
    };
    std::thread::Builder::new().spawn(work).map_err(|cause| format!("cannot start a thread to match on: {cause}"))?;
    Ok(matcher)
}
