//! Requests that another program has written. They are passed on as they are, and only read along the way.

mod forward;
mod reply;
mod request;

pub(crate) use forward::{Delivery, Piece, Relay};
pub(crate) use reply::{RawReply, Reading};
pub(crate) use request::{RawRequest, RouteKind};
