//! Reads a document into a type, and lists every mistake instead of the first.

use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::document::{Document, Node, Shape};
use crate::error::{Diagnostics, Problem};
use crate::text::{choose_from, clip, nearest};

const MAX_MISTAKES: usize = 50;

impl Document {
    /// Serde stops at a mistake, so each one is noted and cut out of the tree, and the rest is read
    /// again. What is given back is whatever was sound.
    pub(crate) fn typed<T: DeserializeOwned>(&mut self, found: &mut Diagnostics) -> Option<T> {
        self.note_repeated_keys(&self.root, found);
        // Keys whose absence follows from a mistake that is already noted.
        let mut explained: Vec<Vec<String>> = Vec::new();
        for _ in 0..MAX_MISTAKES {
            let error = match serde_path_to_error::deserialize(self.root.value()?) {
                Ok(typed) => return Some(typed),
                Err(error) => error,
            };
            let step = |segment: &Segment| match segment {
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Map { key } => Some(key.clone()),
                Segment::Enum { .. } | Segment::Unknown => None,
            };
            let path: Vec<String> = error.path().iter().filter_map(step).collect();
            let cause = error.inner().to_string();
            let names: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
            let mut meant = None;

            match (names.split_first(), path.split_last()) {
                (Some((key, _)), _) if cause.starts_with("missing field") => {
                    if !explained.contains(&[&path[..], &[key.to_string()]].concat()) {
                        found.error(self.problem(&path, format!("{} has no `{key}`", name(&path))).hint("add it"));
                    }
                    explained.retain(|known| !known.starts_with(&path));
                }
                (Some((key, known)), Some((_, parent))) if cause.starts_with("unknown field") => {
                    meant = nearest(key, known.iter().copied()).map(|meant| (parent, meant));
                    let problem = self.problem(&path, format!("`{}` is not a known key", clip(key, 80)));
                    found.error(problem.hint(choose_from(key, known.iter().copied())));
                }
                (Some((value, known)), _) if cause.starts_with("unknown variant") => {
                    let problem = self.problem(&path, format!("{} cannot be `{}`", name(&path), clip(value, 80)));
                    found.error(problem.hint(choose_from(value, known.iter().copied())));
                }
                _ => found.error(self.wrong_type(&path, &cause)),
            }
            let removed = self.root.remove(&path)?;
            // A value under a misspelt key is put back under the right one, to be checked as well.
            if let Some((parent, meant)) = meant
                && let Some(Node { shape: Shape::Object(fields), .. }) = self.root.descend(parent)
                && fields.iter().all(|(key, _)| key != meant)
            {
                fields.push((meant.to_owned(), removed));
            }
            explained.push(path);
        }
        None
    }

    /// The value is left out of the message, since it may be a secret in the wrong place.
    fn wrong_type(&self, path: &[String], cause: &str) -> Problem {
        let wanted = match cause.rsplit_once(", expected ").map_or(cause, |(_, wanted)| wanted) {
            "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
            "f64" => "a number",
            "a sequence" => "a list",
            "a boolean" => "`true` or `false`",
            "string or map" => "a string",
            wanted if wanted.starts_with("a nonzero") => "a whole number, 1 or more",
            wanted if wanted.contains("map") || wanted.starts_with("struct") => "an object",
            wanted => wanted,
        };
        self.problem(path, format!("{} has the wrong kind of value", name(path))).hint(format!("make it {wanted}"))
    }

    /// A key that is given twice would lose its first value without a word.
    pub(crate) fn note_repeated_keys(&self, node: &Node, found: &mut Diagnostics) {
        match &node.shape {
            Shape::List(items) => items.iter().for_each(|item| self.note_repeated_keys(item, found)),
            Shape::Object(fields) => {
                let mut seen = std::collections::HashSet::new();
                for (key, value) in fields {
                    if !seen.insert(key) {
                        found.error(self.problem_at(value, format!("the key `{key}` is given twice")).hint("keep one"));
                    }
                    self.note_repeated_keys(value, found);
                }
            }
            Shape::Scalar(_) | Shape::Computed => {}
        }
    }
}

/// Indexes are left out: they shift as mistakes are cut out, and the line says which item is meant.
fn name(path: &[String]) -> String {
    let is_index = |step: &&String| step.parse::<usize>().is_ok();
    match (path.iter().rfind(|step| !is_index(step)), path.last().filter(is_index)) {
        (Some(key), Some(_)) => format!("an item of `{key}`"),
        (Some(key), None) => format!("`{key}`"),
        (None, _) => "the file".to_owned(),
    }
}
