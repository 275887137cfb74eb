//! Remembers how live samples ended, by case and setup, so that later gates can ask less. It holds no text of a case.
//!
//! Each run leaves one file of its own and changes no other, so commands that run at once need no lock. What is
//! remembered may choose what a gate asks, but is never evidence for blocking. A file that cannot be read is
//! therefore passed over, as if deleted.

mod flaky;
mod recall;
mod record;
mod setup_key;

pub(crate) use flaky::{FlakyCases, Trouble};
pub(crate) use recall::KEPT_FOR;
pub(crate) use record::{CaseRecord, History};
pub(crate) use setup_key::{SetupKey, Surroundings};
