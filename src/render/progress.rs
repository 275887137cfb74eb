//! A progress bar on standard error, where that is a terminal, and a line for each batch.

use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Screen;
use crate::lock::lock;
use crate::model::batch::AwaitedBatch;
use crate::report::Outcome;
use crate::run::RunEvent;
use crate::text::count;

const OF_A_STAGE: &str = "{prefix:.bold} [{bar:30}] {pos}/{len}  {msg:.red}  {elapsed}";
const OF_A_SEARCH: &str = "{prefix:.bold} {spinner} {pos} samples  {elapsed}";

#[derive(Default)]
pub(crate) struct Progress {
    /// The bar of the stage under way, and how many of its samples did not pass.
    stage: Mutex<Option<(ProgressBar, usize)>>,
}

impl Progress {
    pub(crate) fn follow(&self, event: RunEvent) {
        let mut stage = lock(&self.stage);
        match (event, stage.as_mut()) {
            (RunEvent::StageStarted { name, samples }, _) => *stage = start(name, samples, OF_A_STAGE),
            (RunEvent::SearchStarted { name }, _) => *stage = start(name, 0, OF_A_SEARCH),
            (RunEvent::SampleFinished { sample, .. }, Some((bar, not_passing))) => {
                if sample.outcome != Outcome::Pass {
                    *not_passing += 1;
                    bar.set_message(format!("{not_passing} not passing"));
                }
                bar.inc(1);
            }
            (RunEvent::StageEnded, Some((bar, _))) => {
                bar.finish_and_clear();
                *stage = None;
            }
            (RunEvent::BatchAwaited(batch), Some((bar, _))) => bar.suspend(|| announce(batch)),
            (RunEvent::BatchAwaited(batch), None) => announce(batch),
            (_, None) => {}
        }
    }
}

/// A log in CI gets this line too, since hours may pass before the next.
fn announce(AwaitedBatch { id, requests }: AwaitedBatch) {
    let mut screen = Screen::stderr();
    let id = screen.text(id);
    screen.line(match requests {
        Some(requests) => format!("sent batch {id} with {}, which may take up to a day", count(requests, "request")),
        None => format!("collecting batch {id}"),
    });
    screen.flush();
}

fn start(name: &str, samples: usize, template: &str) -> Option<(ProgressBar, usize)> {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(samples as u64).with_style(style.progress_chars("=> "));
    (!bar.is_hidden()).then(|| {
        bar.set_prefix(Screen::stderr().short(name));
        bar.enable_steady_tick(Duration::from_millis(250));
        (bar, 0)
    })
}
