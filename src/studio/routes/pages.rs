//! The pages, which are a part of the binary.

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::types::Routes;

/// A file's name, and its text.
pub(super) type PageFile = (&'static str, &'static str);

macro_rules! page_files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../pages/", $name)))),*] };
}
pub(super) use page_files;

/// What every page needs. Each file of routes lists the pages that call it.
const FRAME: &[PageFile] = page_files![
    "app.mjs",
    "base.css",
    "canvas.mjs",
    "dom.mjs",
    "drafts.mjs",
    "evidence.mjs",
    "forms.mjs",
    "icon.svg",
    "index.html",
    "overlay.mjs",
    "pages.css",
    "server.mjs",
    "words.mjs"
];

pub(super) fn routes(pages: &[&[PageFile]]) -> Routes {
    let files = FRAME.iter().chain(pages.iter().copied().flatten());
    files.fold(Routes::new(), |routes, &(name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        routes.route(&format!("/{path}"), get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
