//! What the store has to know of a kind of request in order to keep its replies.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A request in the form that it is stored in. Its JSON is its key, and names the model under `model`.
///
/// One recording may hold several kinds, so the rest of the store treats requests and replies as plain JSON.
pub(super) trait Exchange: Serialize + DeserializeOwned {
    /// What the provider answered, in the form that it is stored in.
    type Reply: Serialize + DeserializeOwned;

    /// Whether the sample goes on after an outage, so that a replay has to meet the same one.
    fn outlives_an_outage(&self) -> bool;

    /// Ranks the recorded requests that a miss could be compared with. The greatest is the closest.
    fn closeness(&self, recorded: &Self) -> impl Ord;

    fn first_difference(&self, recorded: &Self) -> Option<Difference>;
}

/// A part in which a request differs from a recorded one.
pub(super) struct Difference {
    /// Its name in a sentence, such as `the tools`.
    pub(super) part: String,
    pub(super) recorded: String,
    pub(super) now: String,
}
