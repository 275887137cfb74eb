//! The workbench: conversations that branch, their memory, and the project's runs.
//!
//! Its state changes on the server's one thread, with no wait between reading and writing, and every change is
//! told to all open pages. Slow work with files goes through [`aside`].

mod ask;
mod assemble;
mod basics;
mod blocks;
mod cases;
mod compress;
#[cfg(test)]
mod declarations;
mod evidence;
mod folder;
mod graph;
mod key_test;
mod lifecycle;
mod memory;
mod models;
mod names;
mod news;
mod places;
mod presence;
mod preview;
mod progress;
mod reply;
mod reply_facts;
mod routes;
mod runs;
mod save_case;
mod save_prompt;
mod secret;
mod send;
mod settings;
mod settings_store;
mod state;
mod store;
mod thread;
mod thread_store;
mod tools;
mod transfer;
mod view;

use basics::{Result, aside, now};
pub(crate) use state::Studio;
