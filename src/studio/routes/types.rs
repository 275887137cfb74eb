//! Short names for what every file of routes takes and gives.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;

use crate::studio::Studio;

pub(super) type Shared = State<Arc<Studio>>;
pub(super) type Routes = Router<Arc<Studio>>;
