//! The workbench: conversations that branch, their memory, and the project's runs.
//!
//! Its state changes on the server's one thread, with no wait between reading and writing, and every change is
//! told to all open pages. Slow work with files goes through [`aside`].

mod assemble;
mod blocks;
mod cases;
mod compress;
#[cfg(test)]
mod declarations;
mod evidence;
mod graph;
mod lifecycle;
mod memory;
mod models;
mod names;
mod progress;
mod reply;
mod routes;
mod runs;
mod secret;
mod send;
mod settings;
mod state;
mod store;
mod thread;
mod thread_store;
mod tools;
mod transfer;
mod view;

pub(crate) use state::Studio;
use state::{Result, aside, now};
