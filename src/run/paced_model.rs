//! A model together with the pace that it shares with others at its provider.

use std::sync::Arc;

use super::{RunOptions, Sampler};
use crate::error::Problem;
use crate::model::Pace;
use crate::project::{Project, Target};
use crate::subject::ConnectedModel;

/// The suite's own model, and the pace of its provider.
#[derive(Clone)]
pub(super) struct PacedModel {
    pub(super) model: ConnectedModel,
    pub(super) pace: Arc<Pace>,
}

impl PacedModel {
    pub(super) fn of(sampler: &Sampler) -> Self {
        Self { model: sampler.model().clone(), pace: Arc::clone(&sampler.limits.pace) }
    }

    /// Another model that works for the same suite. It shares this one's recordings, and at the same provider, its pace.
    pub(super) fn beside(&self, target: Target, project: &Project, options: &RunOptions) -> Result<Self, Problem> {
        let shares_provider = target.provider == self.model.target.provider;
        let pace = if shares_provider { Arc::clone(&self.pace) } else { options.pace(&target) };
        let replies = options.replies_beside(&self.model.replies, project, &target, &pace)?;
        Ok(Self { model: ConnectedModel { target, replies }, pace })
    }
}
