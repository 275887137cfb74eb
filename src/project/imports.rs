//! The project's own files that a tools module leads to.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use oxc_ast::ast::{Expression, ModuleDeclaration, StringLiteral, TemplateElement};
use oxc_ast_visit::{Visit, walk};
use oxc_span::SourceType;

use super::Project;
use crate::config::{SuiteConfig, script};
use crate::dataset::CaseKey;
use crate::files::{TextFile, real};
use crate::json;

const SCRIPT_ENDINGS: [&str; 8] = ["mjs", "js", "cjs", "ts", "mts", "cts", "tsx", "jsx"];

impl Project {
    /// Tells whether a suite's tools module, or a text file that it leads to, was edited.
    pub(crate) fn tools_hash(&self, suite: &SuiteConfig) -> Option<CaseKey> {
        let files = suite.has_tools().then(|| self.tool_files(suite))?;
        let texts = files.iter().filter_map(|path| TextFile::read(path).ok());
        let digests: Vec<_> = texts.map(|file| json::digest(&file.text.replace("\r\n", "\n")).to_string()).collect();
        let servers =
            suite.mcp_servers.values().map(|server| serde_json::json!([server.args, server.tools]).to_string());
        Some(CaseKey::of(&digests.into_iter().chain(servers).collect::<Vec<_>>().join(" ")))
    }

    /// A suite's tools module, the scripts that its servers are started with, and what those lead to.
    pub(crate) fn tool_files(&self, suite: &SuiteConfig) -> BTreeSet<PathBuf> {
        let scripts = suite.mcp_servers.values().flat_map(|server| &server.args).map(|word| self.resolve(word));
        let starts = scripts.filter(|path| is_script(path) && path.is_file());
        let starts = starts.chain(suite.tools_module.iter().map(|module| self.resolve(module)));
        starts.flat_map(|start| mentioned_from(&start, &self.root)).collect()
    }

    /// The same for all of a suite's code: its tools, a prompt that is built in code, and its app.
    pub(crate) fn code_files(&self, suite: &SuiteConfig) -> BTreeSet<PathBuf> {
        let words = suite.app.iter().flat_map(|app| app.command_line());
        let scripts = words.flat_map(|word| self.files_run_by(word));
        let starts = scripts.chain(suite.modules().map(|module| self.resolve(module)));
        starts.flat_map(|start| mentioned_from(&start, &self.root)).chain(self.tool_files(suite)).collect()
    }

    /// The scripts that one argument of a command line names, with those that a shell script among them names.
    fn files_run_by(&self, argument: &str) -> Vec<PathBuf> {
        let named_in = |text: &str| {
            let guesses = scripts_named_in(text).into_iter().map(|guess| self.resolve(&guess));
            guesses.filter(|path| path.is_file()).collect::<Vec<_>>()
        };
        let mut files = Vec::new();
        for path in named_in(argument) {
            if is_script(&path) {
                files.push(path);
            } else if let Some(text) = text_of_launcher(&path) {
                files.extend(named_in(&text).into_iter().filter(|path| is_script(path)));
                files.push(path);
            }
        }
        files
    }
}

/// The text of a file such as `run.sh`, unless it is data or a compiled program.
fn text_of_launcher(path: &Path) -> Option<String> {
    let is_for_a_shell = path.extension().is_some_and(|end| end == "sh");
    let mut start = [0; 2];
    File::open(path).ok()?.read_exact(&mut start).ok()?;
    if !is_for_a_shell && start != *b"#!" {
        return None;
    }
    Some(TextFile::read(path).ok()?.text)
}

/// The scripts that a command or a part of one may stand for. Python names modules, as in `python -m support.cli`,
/// `uvicorn app.main:app` or `python -c "import app"`, and Node needs no ending.
fn scripts_named_in(command: &str) -> BTreeSet<String> {
    let mut scripts = BTreeSet::from([command.to_owned()]);
    let mut of_python = python_imports(command);
    for word in command.split(|c: char| c.is_whitespace() || "\"';".contains(c)).filter(|word| !word.is_empty()) {
        let (before_colon, _) = word.split_once(':').unwrap_or((word, ""));
        scripts.extend([before_colon.to_owned(), format!("{word}.js"), format!("{word}/index.js")]);
        let module = before_colon.replace('.', "/");
        of_python.extend(["", "/__init__", "/__main__"].map(|file| format!("{module}{file}.py")));
    }
    scripts.extend(of_python.iter().map(|file| format!("src/{file}")));
    scripts.extend(of_python);
    scripts
}

/// The files that a script names by a relative path, and those that they name in turn.
fn mentioned_from(module: &Path, root: &Path) -> BTreeSet<PathBuf> {
    let mut seen = BTreeSet::new();
    let mut waiting = vec![real(module)];
    let real_root = real(root);
    while let Some(path) = waiting.pop() {
        if !seen.insert(path.clone()) || !is_script(&path) {
            continue;
        }
        // Whoever runs a script that cannot be read is told so. It still counts as one of the files.
        let Ok(file) = TextFile::read(&path) else { continue };
        let named = if path.extension().is_some_and(|end| end == "py") {
            let modules = python_imports(&file.text);
            for folder in path.ancestors().skip(1).take(3).chain(module.parent()).chain([root]) {
                let guesses = modules.iter().map(|name| folder.join(name));
                waiting.extend(guesses.filter(|guess| guess.is_file()).map(|guess| real(&guess)));
            }
            // Importing a module first runs each package that it lies in.
            let packages = path.ancestors().skip(1).take_while(|folder| *folder != real_root);
            waiting.extend(packages.map(|folder| folder.join("__init__.py")).filter(|init| init.is_file()));
            quoted_paths(&file.text).collect()
        } else {
            javascript_paths(&file)
        };
        for name in named {
            waiting.extend(files_behind(&real(&path.with_file_name(name))));
        }
    }
    seen
}

/// The files that a path may stand for. TypeScript leaves endings out, or writes `.js` for `.ts`.
fn files_behind(named: &Path) -> impl Iterator<Item = PathBuf> {
    let guesses = SCRIPT_ENDINGS.iter().flat_map(|end| {
        [named.with_extension(end), named.with_added_extension(end), named.join(format!("index.{end}"))]
    });
    guesses.chain([named.to_owned()]).filter(|guess| guess.is_file())
}

/// The relative paths in a JavaScript or TypeScript file.
fn javascript_paths(file: &TextFile) -> BTreeSet<String> {
    let language = SourceType::from_path(&file.path).unwrap_or_default();
    let parsed = script::with_syntax_tree(file, language, |program| {
        let mut paths = RelativePaths::default();
        paths.visit_program(program);
        // JSDoc imports types, as TypeScript does in code.
        for comment in program.comments.iter().filter(|comment| comment.is_jsdoc()) {
            paths.0.extend(quoted_paths(comment.span.source_text(&file.text)));
        }
        paths.0
    });
    // A runtime may take syntax that the parser does not, and a file that is missed would hide a change.
    parsed.unwrap_or_else(|_| quoted_paths(&file.text).collect())
}

/// Collects every string that is a relative path. That covers imports, re-exports, `import()` and `require`, and also
/// the files that a script reads.
#[derive(Default)]
struct RelativePaths(BTreeSet<String>);

impl RelativePaths {
    fn note(&mut self, text: &str) {
        if text.starts_with("./") || text.starts_with("../") {
            self.0.insert(text.to_owned());
        }
        // The string may be a command line or code, with paths of its own.
        self.0.extend(quoted_paths(text));
    }

    /// As a module's name, `.` and `..` stand for a folder's index. As any other string they are no paths.
    fn note_module(&mut self, name: &str) {
        if name == "." || name == ".." {
            self.0.insert(format!("{name}/index"));
        }
    }
}

impl<'a> Visit<'a> for RelativePaths {
    fn visit_string_literal(&mut self, literal: &StringLiteral<'a>) {
        self.note(&literal.value);
    }

    fn visit_template_element(&mut self, element: &TemplateElement<'a>) {
        self.note(element.value.cooked.as_ref().unwrap_or(&element.value.raw));
    }

    fn visit_module_declaration(&mut self, declaration: &ModuleDeclaration<'a>) {
        match declaration {
            ModuleDeclaration::ImportDeclaration(import) => self.note_module(&import.source.value),
            ModuleDeclaration::ExportFromDeclaration(export) => self.note_module(&export.source.value),
            ModuleDeclaration::ExportAllDeclaration(export) => self.note_module(&export.source.value),
            _ => {}
        }
        walk::walk_module_declaration(self, declaration);
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        let module = match expression {
            Expression::ImportExpression(import) => Some(&import.source),
            Expression::CallExpression(call) if call.is_require_call() => {
                call.arguments.first().and_then(|argument| argument.as_expression())
            }
            _ => None,
        };
        if let Some(Expression::StringLiteral(name)) = module {
            self.note_module(&name.value);
        }
        walk::walk_expression(self, expression);
    }
}

/// The relative paths that stand between quotes in text that is not parsed.
fn quoted_paths(text: &str) -> impl Iterator<Item = String> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    text.match_indices(QUOTES).filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let (path, _) = rest.split_once(QUOTES)?;
        let is_relative = path.starts_with("./") || path.starts_with("../");
        (is_relative && !path.contains('\n')).then(|| path.to_owned())
    })
}

fn is_script(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "py" || SCRIPT_ENDINGS.iter().any(|known| end == *known))
}

/// The files that a Python module's imports may stand for.
fn python_imports(text: &str) -> Vec<String> {
    let mut modules = Vec::new();
    let without_comment = |line| str::split(line, '#').next().unwrap_or_default();
    let mut lines = text.lines().map(without_comment).flat_map(|line| line.split(';')).map(str::trim);
    while let Some(first_line) = lines.next() {
        let mut statement = first_line.to_owned();
        let is_an_import = statement.starts_with("import ") || statement.starts_with("from ");
        // Formatters break a long list of names into lines.
        while is_an_import
            && (statement.ends_with('\\') || (statement.contains("import (") && !statement.contains(')')))
        {
            let Some(next_line) = lines.next() else { break };
            statement = format!("{statement} {next_line}");
        }
        let words: Vec<&str> =
            statement.split([' ', '\t', ',', '(', ')', '\\']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["import", ref names @ ..] => modules.extend(names.iter().map(|name| (*name).to_owned())),
            ["from", package, "import", ref names @ ..] => {
                modules.extend(names.iter().map(|name| format!("{package}.{name}")).chain([package.to_owned()]));
            }
            _ => {}
        }
    }
    let paths =
        modules.iter().map(|name| name.trim_start_matches('.').replace('.', "/")).filter(|path| !path.is_empty());
    paths.flat_map(|path| [format!("{path}.py"), format!("{path}/__init__.py")]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(name: &str, source: &str) -> Vec<String> {
        javascript_paths(&TextFile::new(name.as_ref(), source.to_owned())).into_iter().collect()
    }

    #[test]
    fn every_way_to_name_a_file_is_seen() {
        let source = r#"import a from "./a"; export * from '../b'; export { c } from "./c.js"; import type { D } from "./d";
            await import(`./e`); require("./f"); read(new URL("./it's.json", base)); import "\x2e/g"; import "package";
            /** @type {import("./h")} */ const i = require(".."), words = text.split(".");
            // import "./unused";
        "#;
        let wanted = ["../b", "../index", "./a", "./c.js", "./d", "./e", "./f", "./g", "./h", "./it's.json"];
        assert_eq!(paths("t.ts", source), wanted);
    }

    #[test]
    fn a_python_import_may_span_lines_or_share_one() {
        let source = "from lib import (  # noqa (F401)\n    a,\n    b as c,\n)\nimport d, \\\n    e\nx = 1; import f\n";
        let files = python_imports(source);
        for file in ["lib/a.py", "lib/b.py", "lib/__init__.py", "d.py", "e.py", "f.py"] {
            assert!(files.contains(&file.to_owned()), "{file}");
        }
    }

    #[test]
    fn a_file_that_does_not_parse_still_leads_on() {
        assert_eq!(paths("t.js", "import a from './a'; const b = a |> f(%);"), ["./a"]);
        assert_eq!(paths("t.js", &format!("import './a'; {}", "[".repeat(100_000))), ["./a"]);
    }
}
