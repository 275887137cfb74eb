//! A page that needs nothing else. Its templates escape every value.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};

use minijinja::value::Serde;
use minijinja::{Environment, context};

pub(super) const REVIEW: &str = include_str!("review.html");
pub(super) const COMPARISON: &str = include_str!("comparison.html");
pub(super) const COVERAGE: &str = include_str!("coverage.html");

pub(super) fn write(out: &mut dyn Write, title: &str, template: &str, data: impl serde::Serialize) -> io::Result<()> {
    let templates = Environment::new();
    let body = templates.render_named_str("body.html", template, Serde(data)).map_err(io::Error::other)?;
    // Only the page's own style and script carry it, so nothing else can run.
    let nonce = format!("{:016x}", RandomState::new().hash_one(0));
    let parts =
        context! { title, body, nonce, style => include_str!("style.css"), script => include_str!("filter.mjs") };
    let page = templates.render_named_str("frame.html", include_str!("frame.html"), parts).map_err(io::Error::other)?;
    out.write_all(page.as_bytes())
}
