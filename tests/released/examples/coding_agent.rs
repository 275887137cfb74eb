//! An agent that lists, reads and writes files. They are kept in memory, so it can harm nothing.

mod support;

use std::collections::BTreeMap;
use std::sync::Arc;

use promptmgr::BoxError;
use promptmgr::engine::source::verbatim;
use promptmgr::engine::{Agent, Llm, Session};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

#[derive(Deserialize, JsonSchema)]
struct ListFiles {}

#[derive(Deserialize, JsonSchema)]
struct ReadFile {
    path: String,
}

#[derive(Deserialize, JsonSchema)]
struct WriteFile {
    path: String,
    /// The whole new text.
    content: String,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let task = std::env::args().nth(1).unwrap_or("Fix the bug in sum.py.".to_owned());
    let start = ("sum.py".to_owned(), "def add(a, b):\n    return a - b\n".to_owned());
    let files = Arc::new(Mutex::new(BTreeMap::from([start])));

    let (listed, read, written) = (files.clone(), files.clone(), files.clone());
    let coder = Llm::new(support::model()?)
        .tool("list_files", "Names every file.", move |ListFiles {}| {
            let files = listed.clone();
            async move { Ok(files.lock().await.keys().cloned().collect::<Vec<_>>()) }
        })
        .tool("read_file", "Gives a file's text.", move |ReadFile { path }| {
            let files = read.clone();
            async move { Ok(files.lock().await.get(&path).cloned().ok_or("there is no such file")?) }
        })
        .tool("write_file", "Creates or replaces a file.", move |WriteFile { path, content }| {
            let files = written.clone();
            async move { Ok(if files.lock().await.insert(path, content).is_some() { "replaced" } else { "created" }) }
        })
        .max_tool_calls(20);

    let prompt = "You are a careful programmer. Read a file before you change it, then say what you did.";
    support::show(&Agent::new().system(prompt).user(verbatim(task)).assistant(coder), Session::empty()).await?;
    for (path, content) in files.lock().await.iter() {
        println!("\n--- {path}\n{content}");
    }
    Ok(())
}
