//! Embeddings, asked for as a [`Request`], so that retries, budgets and the reply store serve them too.

use super::{Message, ModelError, Reply, Request, Role};

impl Request {
    /// Its reply is a JSON list with a vector for each text.
    pub(crate) fn for_embeddings(texts: &[String]) -> Self {
        Self { embeds: true, ..Self::new(texts.iter().map(|text| Message::new(Role::User, text))) }
    }
}

impl Reply {
    pub(crate) fn vectors(&self, texts: usize) -> Result<Vec<Vec<f32>>, ModelError> {
        let vectors: Vec<Vec<f32>> = self.message.parse().unwrap_or_default();
        let is_sound = vectors.len() == texts
            && vectors.iter().all(|vector| !vector.is_empty() && vector.len() == vectors[0].len());
        is_sound
            .then_some(vectors)
            .ok_or_else(|| ModelError::Rejected("its reply does not have a vector for each text".to_owned()))
    }
}

/// `None` where a vector has no direction.
pub(crate) fn cosine(left: &[f32], right: &[f32]) -> Option<f64> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(*a) * f64::from(*b)).sum::<f64>();
    Some(dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()).filter(|score| score.is_finite())
}
