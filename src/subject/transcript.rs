//! What a subject made of one case.

use crate::check::Output;
use crate::model::Bill;
use crate::report::Sample;

pub(crate) struct Transcript {
    /// The conversation and what it took. It is not graded yet: its only finding, if any, is an outage or the
    /// reason why there is no output.
    pub(crate) sample: Sample,
    /// The value that checks look at.
    pub(crate) output: Option<Output>,
    /// The part of its calls that did not come from the cache.
    pub(crate) paid: Bill,
}
