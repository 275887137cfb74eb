//! Works out which source files use which, from their tokens.
//!
//! A file uses another when it imports or names an item that the other defines. A name is followed through
//! re-exports to its definition, and a re-export alone is no use. Code under `#[cfg(test)]` is left out. Method calls
//! are not seen, since that would take the compiler's knowledge of types.

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};

/// The names of a path such as `crate::run::plan`.
type Names = Vec<String>;

/// For each file, the other files that it uses, each with one of the paths that lead there.
pub type Uses = BTreeMap<String, BTreeMap<String, String>>;

/// The keywords that are followed by the name of a new item.
const DEFINING_KEYWORDS: [&str; 7] = ["struct", "enum", "trait", "type", "fn", "const", "static"];

/// `sources` has the text of each file by its path below `src/`. Only what `lib.rs` reaches is read.
pub fn uses_between(sources: &BTreeMap<String, String>) -> Uses {
    let mut tree = ModuleTree { sources, modules: BTreeMap::new() };
    tree.read_file(&[]);

    let mut uses = Uses::new();
    for (place, module) in &tree.modules {
        let used_files = uses.entry(module.file.clone()).or_default();
        for path in &module.mentions {
            if let Some(Meaning::ItemOf(file)) = tree.resolve(place, path)
                && file != module.file
            {
                used_files.entry(file).or_insert_with(|| path.join("::"));
            }
        }
    }
    uses
}

#[derive(Default)]
struct Module {
    file: String,
    definitions: BTreeSet<String>,
    /// The names that `use` brings in, with the paths that they stand for.
    imports: BTreeMap<String, Names>,
    /// The paths before each `::*`.
    globs: Vec<Names>,
    /// Its private imports, and every path in its code.
    mentions: BTreeSet<Names>,
}

enum Meaning {
    Module(Names),
    /// Something that this file defines.
    ItemOf(String),
}

struct ModuleTree<'a> {
    sources: &'a BTreeMap<String, String>,
    modules: BTreeMap<Names, Module>,
}

impl ModuleTree<'_> {
    fn read_file(&mut self, place: &[String]) {
        let stem = if place.is_empty() { "lib".to_owned() } else { place.join("/") };
        let candidates = [format!("{stem}.rs"), format!("{stem}/mod.rs")];
        let file = candidates.iter().find(|file| self.sources.contains_key(*file));
        let file = file.unwrap_or_else(|| panic!("the module `{stem}` has no file"));
        self.read_module(place, file, self.sources[file].parse().unwrap());
    }

    fn read_module(&mut self, place: &[String], file: &str, code: TokenStream) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        let tokens = without_test_items(code);
        for (at, token) in tokens.iter().enumerate() {
            let Some(TokenTree::Ident(name)) = tokens.get(at + 1) else { continue };
            if DEFINING_KEYWORDS.iter().any(|keyword| is_word(token, keyword)) {
                module.definitions.insert(name.to_string());
            } else if is_word(token, "mod") {
                let inner_place = [place, &[name.to_string()]].concat();
                match tokens.get(at + 2) {
                    Some(TokenTree::Group(body)) => self.read_module(&inner_place, file, body.stream()),
                    _ => self.read_file(&inner_place),
                }
            }
        }
        module.read_code(&tokens);
        self.modules.insert(place.to_vec(), module);
    }

    /// What a path means in the module at `place`. Other crates' items and local names have no meaning here.
    fn resolve(&self, place: &[String], path: &[String]) -> Option<Meaning> {
        let mut place = place.to_vec();
        for (at, name) in path.iter().enumerate() {
            match self.look_up(&place, name, at + 1 == path.len()) {
                Some(Meaning::Module(inner)) => place = inner,
                // A macro defines it, unless it is a re-export from another crate.
                None if at > 0 && !self.modules[&place].imports.contains_key(name) => {
                    return Some(Meaning::ItemOf(self.modules[&place].file.clone()));
                }
                other => return other,
            }
        }
        Some(Meaning::Module(place))
    }

    fn look_up(&self, place: &[String], name: &str, ends_the_path: bool) -> Option<Meaning> {
        match name {
            "crate" => return Some(Meaning::Module(Vec::new())),
            "self" => return Some(Meaning::Module(place.to_vec())),
            "super" => return Some(Meaning::Module(place.split_last()?.1.to_vec())),
            _ => {}
        }
        let module = &self.modules[place];
        let child = [place, &[name.to_owned()]].concat();
        // A function may have the name of a module, and only a module can stand before `::`.
        let may_be_a_function =
            ends_the_path && (module.imports.contains_key(name) || module.definitions.contains(name));
        if self.modules.contains_key(&child) && !may_be_a_function {
            return Some(Meaning::Module(child));
        }
        if let Some(path) = module.imports.get(name) {
            let is_from_a_crate_of_that_name = path[0] == name && !self.modules.contains_key(&child);
            return if is_from_a_crate_of_that_name { None } else { self.resolve(place, path) };
        }
        if module.definitions.contains(name) {
            return Some(Meaning::ItemOf(module.file.clone()));
        }
        let mut globs = module.globs.iter().filter(|glob| glob[0] != name);
        globs.find_map(|glob| match self.resolve(place, glob)? {
            Meaning::Module(other) if self.modules[&other].offers(name) => self.look_up(&other, name, ends_the_path),
            _ => None,
        })
    }
}

impl Module {
    fn offers(&self, name: &str) -> bool {
        self.definitions.contains(name) || self.imports.contains_key(name)
    }

    fn read_code(&mut self, tokens: &[TokenTree]) {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let (before, rest) = (&tokens[..at], &tokens[at + 1..]);
            at += 1;
            match token {
                // `use<…>` in a return type imports nothing.
                _ if is_word(token, "use") && !rest.first().is_some_and(|next| is_mark(next, '<')) => {
                    let length = rest.iter().position(|token| is_mark(token, ';')).unwrap();
                    self.read_import(&[], &rest[..length], ends_with_pub(before));
                    at += length;
                }
                // An inline module is read as a module of its own.
                _ if is_word(token, "mod") => at += 2,
                TokenTree::Group(group) => self.read_code(&without_test_items(group.stream())),
                TokenTree::Ident(_) => {
                    let path = path_at_start(&tokens[at - 1..]);
                    // Each further name comes with two colons.
                    at += 3 * (path.len() - 1);
                    let is_field_or_method = path.len() == 1 && before.last().is_some_and(|last| is_mark(last, '.'));
                    if !is_field_or_method {
                        self.mentions.insert(path);
                    }
                }
                _ => {}
            }
        }
    }

    /// Reads what follows `use`, or one item between its braces.
    fn read_import(&mut self, prefix: &[String], tokens: &[TokenTree], is_re_export: bool) {
        let mut path = [prefix, &path_at_start(tokens)].concat();
        let name = match tokens {
            [] => return,
            [.., TokenTree::Group(braces)] => {
                for item in tokens_of(braces).split(|token| is_mark(token, ',')) {
                    self.read_import(&path, item, is_re_export);
                }
                return;
            }
            [.., last] if is_mark(last, '*') => return self.globs.push(path),
            [.., keyword, alias] if is_word(keyword, "as") => alias.to_string(),
            [only] if is_word(only, "self") => {
                path.pop();
                path.last().unwrap().clone()
            }
            [.., last] => last.to_string(),
        };
        if !is_re_export {
            self.mentions.insert(path.clone());
        }
        self.imports.insert(name, path);
    }
}

/// Drops each `#[cfg(test)]` with the item, field or statement that follows it.
fn without_test_items(code: TokenStream) -> Vec<TokenTree> {
    let mut kept = Vec::new();
    let mut tokens = code.into_iter();
    while let Some(token) = tokens.next() {
        if is_group(&token, Delimiter::Bracket) && token.to_string().replace(' ', "") == "[cfg(test)]" {
            tokens.find(|token| is_mark(token, ';') || is_group(token, Delimiter::Brace));
        } else {
            kept.push(token);
        }
    }
    kept
}

fn path_at_start(mut tokens: &[TokenTree]) -> Names {
    let mut names = Vec::new();
    while let [TokenTree::Ident(name), rest @ ..] = tokens {
        names.push(name.to_string());
        match rest {
            [first, second, rest @ ..] if is_mark(first, ':') && is_mark(second, ':') => tokens = rest,
            _ => break,
        }
    }
    names
}

fn ends_with_pub(tokens: &[TokenTree]) -> bool {
    match tokens {
        [.., keyword, scope] if is_group(scope, Delimiter::Parenthesis) => is_word(keyword, "pub"),
        [.., keyword] => is_word(keyword, "pub"),
        [] => false,
    }
}

fn tokens_of(group: &Group) -> Vec<TokenTree> {
    group.stream().into_iter().collect()
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(found) if found == word)
}

fn is_mark(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == mark)
}

fn is_group(token: &TokenTree, delimiter: Delimiter) -> bool {
    matches!(token, TokenTree::Group(found) if found.delimiter() == delimiter)
}
