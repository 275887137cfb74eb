//! Holds a suite's judges against answers that a person has labelled. Nothing but the judge is asked.

mod agreement;
mod judges;
mod labelling;
mod labels_file;
mod plan;

pub(crate) use agreement::{JudgeAgreement, Rating};
pub(crate) use judges::{Judge, judges_of};
pub(crate) use labelling::{Labelling, UnlabelledAnswer};
pub(crate) use labels_file::usual_labels_path;
pub(crate) use plan::{Calibration, CalibrationPlan};
