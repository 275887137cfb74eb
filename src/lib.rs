//! x
#![allow(dead_code, unused_imports)]
mod check;
pub mod engine;
mod error;
mod files;
mod json;
pub mod model;
mod redact;
mod text;
pub mod tool;
