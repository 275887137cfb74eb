//! The source keeps to the shape that docs/architecture.md describes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use crate::support::imports::{Uses, uses_between};

static USES_IN_THE_CRATE: LazyLock<Uses> = LazyLock::new(uses_in_the_crate);

#[test]
fn no_files_import_each_other_in_a_circle() {
    let found = circles(&USES_IN_THE_CRATE);
    assert!(found.is_empty(), "move what these files share into a file below them:\n{}", found.join("\n"));
}

#[test]
fn a_module_uses_none_that_stands_below_it_in_the_table() {
    let manual = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let found = breaches_of_order(&USES_IN_THE_CRATE, &manual);
    assert!(found.is_empty(), "the source and the table in docs/architecture.md disagree:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_the_name_is_reached() {
    let ways = [
        "use super::b::B;",
        "use crate::top::{a, b::{self, B as Other}};",
        "use super::B;",
        "use crate::Renamed;",
        "use super::b; fn f() { b::make(); }",
        "use super::*; fn f(_: B) {}",
        "fn f() { println!(\"{}\", crate::top::B::NAME); }",
        "fn f() -> impl Sized + use<> { use super::B; }",
        "mod inner { use super::super::B; }",
        "#[cfg(test)] mod tests {} use super::B;",
    ];
    for way in ways {
        let found = circles(&uses_with(way));
        assert_eq!(found.len(), 1, "{way}");
        assert!(found[0].starts_with("top/a.rs -> top/b.rs (") && found[0].ends_with("-> top/a.rs (super::a::A)"));
    }
}

#[test]
fn comments_strings_tests_and_re_exports_make_no_circle() {
    let ways = [
        "/// See [`B`](super::B).\nfn f() { let _ = \"super::B\"; } // super::B",
        "#[cfg(test)] mod tests { use crate::top::B; }",
        "use super::Shared;",
        "pub(in crate::top) fn f() {}",
    ];
    for way in ways {
        assert_eq!(circles(&uses_with(way)), [""; 0], "{way}");
    }
}

#[test]
fn a_use_against_the_order_and_a_module_outside_the_table_are_found() {
    let uses = uses_with("use crate::other::Other;");
    let breaches = |rows: &str| breaches_of_order(&uses, &format!("| `src/` | Its job |\n|-|-|\n{rows}"));
    assert_eq!(breaches("| `other` | knows no `top` |\n| `top` | |"), [""; 0]);
    assert_eq!(breaches("| `top`, `other` | |"), [""; 0]);
    assert_eq!(
        breaches("| `top` | |\n| `other` | |"),
        ["top/a.rs uses crate::other::Other, but `other` is below `top`"]
    );
    assert_eq!(breaches("| `top` | |"), ["`other` is not in the table"]);
}

/// A small crate in which `top/b.rs` uses `top/a.rs`, and the latter has this code.
fn uses_with(code: &str) -> Uses {
    let files = [
        ("lib.rs", "mod other; mod top; pub use top::B as Renamed;"),
        ("other.rs", "pub struct Other;"),
        ("top/mod.rs", "mod a; mod b; pub(crate) use b::B; struct Shared;"),
        ("top/a.rs", &format!("pub struct A; {code}")),
        ("top/b.rs", "use super::a::A; pub struct B; pub fn make() {}"),
    ];
    uses_between(&files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect())
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn uses_in_the_crate() -> Uses {
    let root = repository().join("src");
    let mut sources = BTreeMap::new();
    let mut folders = vec![root.clone()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let name = path.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
                sources.insert(name, fs::read_to_string(&path).unwrap());
            }
        }
    }
    let uses = uses_between(&sources);
    assert!(uses["files.rs"].contains_key("error.rs"), "the source was not understood");
    uses
}

/// Enough circles to name every file that lies on one.
fn circles(uses: &Uses) -> Vec<String> {
    let mut named = BTreeSet::new();
    let mut found = Vec::new();
    for file in uses.keys() {
        if named.contains(file.as_str()) {
            continue;
        }
        let Some(circle) = shortest_circle_through(file, uses) else { continue };
        let steps = circle.windows(2).map(|pair| format!(" -> {} ({})", pair[1], uses[pair[0]][pair[1]]));
        found.push(format!("{file}{}", steps.collect::<String>()));
        named.extend(circle);
    }
    found
}

fn shortest_circle_through<'a>(start: &'a str, uses: &'a Uses) -> Option<Vec<&'a str>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for next in uses[*route.last()?].keys() {
            let longer = [&route[..], &[next.as_str()]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

fn breaches_of_order(uses: &Uses, manual: &str) -> Vec<String> {
    let rows = rows_of_modules(manual);
    let mut found = BTreeSet::new();
    for (file, used_files) in uses.iter().filter(|(file, _)| *file != "lib.rs") {
        let module = top_module(file);
        let Some(own_row) = rows.get(module) else {
            found.insert(format!("`{module}` is not in the table"));
            continue;
        };
        for (used_file, path) in used_files {
            let used = top_module(used_file);
            if rows.get(used).is_some_and(|row| row > own_row) {
                found.insert(format!("{file} uses {path}, but `{used}` is below `{module}`"));
            }
        }
    }
    found.into_iter().collect()
}

/// The row of each module in the table whose first column is headed `src/`.
fn rows_of_modules(manual: &str) -> BTreeMap<&str, usize> {
    let table =
        manual.lines().skip_while(|line| !line.starts_with("| `src/`")).take_while(|line| line.starts_with('|'));
    let mut rows = BTreeMap::new();
    for (row, line) in table.enumerate().skip(1) {
        let first_cell = line.split('|').nth(1).unwrap();
        let quoted_names = first_cell.split('`').skip(1).step_by(2);
        rows.extend(quoted_names.map(|name| (name, row)));
    }
    rows
}

fn top_module(file: &str) -> &str {
    file.split(['/', '.']).next().unwrap()
}
