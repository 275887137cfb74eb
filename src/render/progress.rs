//! A progress bar on standard error, where that is a terminal.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::Screen;
use crate::report::Outcome;
use crate::run::RunEvent;

const TEMPLATE: &str = "{prefix:.bold} [{bar:30}] {pos}/{len}  {msg:.red}  {elapsed}";

#[derive(Default)]
pub(crate) struct Progress {
    /// The bar of the stage under way, and how many of its samples did not pass.
    stage: Mutex<Option<(ProgressBar, usize)>>,
}

impl Progress {
    pub(crate) fn follow(&self, event: RunEvent) {
        let mut stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        match (event, stage.as_mut()) {
            (RunEvent::StageStarted { name, samples }, _) => {
                let style = ProgressStyle::with_template(TEMPLATE).unwrap_or_else(|_| ProgressStyle::default_bar());
                let bar = ProgressBar::new(samples as u64).with_style(style.progress_chars("=> "));
                if !bar.is_hidden() {
                    bar.set_prefix(Screen::stderr().short(name));
                    bar.enable_steady_tick(Duration::from_millis(250));
                    *stage = Some((bar, 0));
                }
            }
            (RunEvent::SampleFinished(outcome), Some((bar, not_passing))) => {
                if outcome != Outcome::Pass {
                    *not_passing += 1;
                    bar.set_message(format!("{not_passing} not passing"));
                }
                bar.inc(1);
            }
            (RunEvent::StageEnded, Some((bar, _))) => {
                bar.finish_and_clear();
                *stage = None;
            }
            (_, None) => {}
        }
    }
}
