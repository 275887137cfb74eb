//! The pages, which are a part of the binary.

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

use super::types::Routes;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../pages/", $name)))),*] };
}

pub(super) fn routes() -> Routes {
    let files = embed![
        "actions.mjs",
        "app.mjs",
        "base.css",
        "canvas.mjs",
        "cases.mjs",
        "chat.mjs",
        "composer.mjs",
        "context.mjs",
        "conversation.mjs",
        "dom.mjs",
        "evidence.mjs",
        "folder.mjs",
        "forms.mjs",
        "graph.mjs",
        "icon.svg",
        "index.html",
        "live.mjs",
        "memory.mjs",
        "overlay.mjs",
        "pages.css",
        "plot.mjs",
        "providers.mjs",
        "run.mjs",
        "runs.mjs",
        "saving.mjs",
        "server.mjs",
        "settings.mjs",
        "sidebar.mjs",
        "thread.css",
        "thread.mjs",
        "tools.mjs",
        "traces.mjs",
        "words.mjs"
    ];
    files.into_iter().fold(Routes::new(), |routes, (name, text)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("", "text/html; charset=utf-8"),
            Some("css") => (name, "text/css; charset=utf-8"),
            Some("svg") => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        routes.route(&format!("/{path}"), get(async move || ([(CONTENT_TYPE, kind)], text)))
    })
}
