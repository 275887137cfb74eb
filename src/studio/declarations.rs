//! Writes `pages/types.d.ts` from the types that the routes give and take, so that the pages' type checker sees every change.

use std::collections::BTreeMap;

use ts_rs::{Config, TS, TypeVisitor};

const HEADER: &str =
    "// Generated from the server's types by `UPDATE_TYPES=1 cargo test --lib declarations`. Do not edit.\n";

pub(super) struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl Declarations {
    /// Declares a type, and all that it is made of.
    pub(super) fn add<T: TS + 'static + ?Sized>(&mut self) {
        T::visit_generics(self);
        let is_built_in = T::output_path().is_none();
        if is_built_in {
            return;
        }
        let declaration = T::docs().unwrap_or_default() + &T::decl(&self.config);
        match self.by_name.insert(T::ident(&self.config), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types have one name; give one `ts(rename)`"),
            None => T::visit_dependencies(self),
        }
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        self.add::<T>();
    }
}

#[test]
fn the_pages_know_the_types_as_they_are() {
    let mut types = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };
    super::routes::declare(&mut types);
    let mut text = HEADER.to_owned();
    for declaration in types.by_name.values() {
        text.push('\n');
        text.extend(declaration.lines().flat_map(|line| [line.trim_end(), "\n"]));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/studio/pages/types.d.ts");
    if std::env::var_os("UPDATE_TYPES").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap().lines().eq(text.lines());
    assert!(is_current, "types.d.ts is out of date; its first line says how to write it anew");
}
