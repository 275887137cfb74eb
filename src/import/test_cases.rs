//! Collects a config's tests from wherever they are, each with what `defaultTest` and its scenario add.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::assertion::Assertion;
use super::csv_tests;
use super::folders::{FILE_SCHEME, Folders, ending_of, is_code, split_function};
use super::item::{Item, Place};
use super::names::UniqueNames;
use super::script::Script;
use super::variables::{Expansion, Variables};
use crate::error::Problem;
use crate::text::clip;

/// Keys of a test that change its verdict, and that nothing here stands for.
const UNCARRIED_KEYS: [&str; 3] = ["provider", "providerOutput", "assertScoringFunction"];

const KEYS: [&str; 11] = [
    "vars",
    "assert",
    "options",
    "metadata",
    "description",
    "threshold",
    "prompts",
    "providers",
    "provider",
    "providerOutput",
    "assertScoringFunction",
];

/// The `options` that are carried over, or that change no verdict.
const KNOWN_OPTIONS: [&str; 10] = [
    "transform",
    "postprocess",
    "provider",
    "rubricPrompt",
    "disableVarExpansion",
    "disableDefaultAsserts",
    "disableConversationVar",
    "runSerially",
    "cache",
    "timeout",
];

pub(super) struct TestCase {
    pub(super) id: String,
    pub(super) place: Place,
    pub(super) variables: Variables,
    pub(super) assertions: Vec<Assertion>,
    pub(super) transform: Option<Script>,
    /// The judge or the embedding model, for the assertions that name none.
    pub(super) grader: Option<Item>,
    pub(super) rubric_prompt: Option<Place>,
    pub(super) description: Option<String>,
    pub(super) metadata: Map<String, Value>,
    /// The only prompts and providers that it runs with.
    pub(super) prompts: Option<Vec<String>>,
    pub(super) providers: Option<Vec<String>>,
    pub(super) gaps: Vec<Problem>,
}

/// A test, after the `defaultTest` and the scenario's entry that it builds on.
struct Layers<'a> {
    defaults: &'a Item,
    scenario: Option<&'a Item>,
    test: &'a Item,
}

struct Collector<'a> {
    folders: &'a Folders,
    ids: UniqueNames,
    cases: Vec<TestCase>,
    /// Each of these stands for tests that could not be read.
    lost: Vec<Problem>,
}

/// There is at least one.
pub(super) fn read(config: &Item, folders: &Folders) -> Result<Vec<TestCase>, Problem> {
    let empty = Item::of(json!({}), &config.place);
    let defaults = config.get("defaultTest").and_then(|defaults| folders.listed_in(defaults).into_iter().next());
    let defaults = defaults.transpose()?.unwrap_or(empty.clone());
    let mut collector = Collector { folders, ids: UniqueNames::default(), cases: Vec::new(), lost: Vec::new() };
    for test in collector.tests_in(config.get("tests")) {
        collector.add(&Layers { defaults: &defaults, scenario: None, test: &test });
    }
    for scenario in collector.tests_in(config.get("scenarios")) {
        let tests = scenario.get("tests").map_or(vec![empty.clone()], |tests| collector.tests_in(Some(tests)));
        let entries = collector.tests_in(scenario.get("config"));
        if entries.is_empty() {
            collector.lost.push(scenario.problem("this scenario has no `config`, so none of its tests would run"));
        }
        for entry in entries {
            for test in &tests {
                collector.add(&Layers { defaults: &defaults, scenario: Some(&entry), test });
            }
        }
    }
    if let Some(redteam) = config.get("redteam") {
        let problem = redteam.problem("`redteam` has promptfoo generate tests");
        collector.lost.push(problem.hint("save the attacks that you want to keep as cases"));
    }
    if collector.cases.is_empty() && collector.lost.is_empty() {
        collector.add(&Layers { defaults: &defaults, scenario: None, test: &empty });
    }
    for gap in std::mem::take(&mut collector.lost) {
        collector.add_stand_in(gap, &config.place);
    }
    Ok(collector.cases)
}

impl Collector<'_> {
    fn tests_in(&mut self, list: Option<&Item>) -> Vec<Item> {
        let mut tests = Vec::new();
        for item in list.map(Item::one_or_more).unwrap_or_default() {
            match item.text().or(item.text_at("path")).map(|name| self.tests_in_files(name, &item.place)) {
                Some(Ok(read)) => tests.extend(read),
                Some(Err(gap)) => self.lost.push(gap),
                None => tests.push(item.clone()),
            }
        }
        let (tests, others): (Vec<_>, Vec<_>) =
            tests.into_iter().partition(|test| test.is_object() && test.get("$ref").is_none());
        self.lost.extend(others.iter().map(|other| other.problem("this is not a test, or is one in another file")));
        tests
    }

    fn tests_in_files(&self, name: &str, place: &Place) -> Result<Vec<Item>, Problem> {
        let is_remote = name.contains("://") && !name.starts_with(FILE_SCHEME);
        if is_remote || is_code(Path::new(split_function(name).0)) {
            let problem = place.problem(format!("the tests of `{}` are fetched or generated", clip(name, 120)));
            return Err(problem.hint("save them as YAML, JSON or CSV, and import again"));
        }
        let mut tests = Vec::new();
        for path in self.folders.files_named(name, place)? {
            match ending_of(&path).as_str() {
                "csv" => tests.extend(csv_tests::read(&path)?),
                "json" | "jsonl" | "yaml" | "yml" => {
                    for test in self.folders.listed_in(&Item::read(&path)?) {
                        tests.push(test?);
                    }
                }
                other => {
                    let problem = place.problem(format!("tests are not read from a `.{other}` file"));
                    return Err(problem.hint("save them as YAML, JSON or CSV, and import again"));
                }
            }
        }
        if tests.is_empty() {
            return Err(place.problem(format!("`{}` holds no tests", clip(name, 120))));
        }
        Ok(tests)
    }

    fn add(&mut self, layers: &Layers) {
        let mut gaps = Vec::new();
        let usual_parts = ["vars", "assert", "options", "metadata", "description"].map(|key| layers.test.get(key));
        if let Some((key, _)) = layers.test.fields().first().filter(|_| usual_parts.iter().all(Option::is_none)) {
            let problem = layers.test.problem(format!("this test has `{}`, and no `vars` or `assert`", clip(key, 40)));
            gaps.push(problem.hint("a file of tests is a list, and each test has its values under `vars`"));
        }
        gaps.extend(layers.all().filter_map(|layer| layer.misspelt_key(&KEYS)));
        let written_options = layers.all().filter_map(|layer| layer.get("options"));
        gaps.extend(
            written_options.filter(|it| !it.is_object()).map(|it| it.problem("these `options` are not an object")),
        );
        let options = layers.merged("options");
        let is_set = |option: &str| options.get(option).is_some_and(|value| value.value() == true);
        for (key, item) in UNCARRIED_KEYS.into_iter().filter_map(|key| Some((key, layers.get(key)?))) {
            gaps.push(item.problem(format!("a test's `{key}` has no counterpart")));
        }
        for (key, item) in options.iter().filter(|(key, _)| !KNOWN_OPTIONS.contains(&key.as_str())) {
            gaps.push(item.problem(format!("a test's option `{}` has no counterpart", clip(key, 40))));
        }
        let transform = options.get("transform").or(options.get("postprocess"));
        let transform = value_or_gap(transform.map(|code| Script::of(code, self.folders)), &mut gaps);
        let threshold = value_or_gap(layers.get("threshold").map(|it| it.typed::<f64>("`threshold`")), &mut gaps);
        let prompts = value_or_gap(layers.get("prompts").map(|it| it.typed("`prompts`")), &mut gaps);
        let providers = value_or_gap(layers.get("providers").map(|it| it.typed("`providers`")), &mut gaps);
        let written_variables = self.variables_of(layers, &mut gaps);
        let description = layers.own().filter_map(|layer| layer.text_at("description")).last();
        let place = &layers.test.place;

        let expands_lists = !is_set("disableVarExpansion");
        let expansion = Expansion { folders: self.folders, expands_lists };
        for variables in expansion.combinations(&written_variables) {
            let mut gaps = [gaps.as_slice(), &variables.gaps].concat();
            let defaults = (!is_set("disableDefaultAsserts")).then_some(layers.defaults);
            let mut assertions = Vec::new();
            for list in defaults.into_iter().chain(layers.own()).filter_map(|layer| layer.get("assert")) {
                assertions.extend(Assertion::all_in(list, &variables.values, self.folders, &mut gaps));
            }
            if let Some(threshold) = threshold.filter(|_| !assertions.is_empty()) {
                assertions = vec![Assertion::set_of(assertions, threshold, place)];
            }
            self.cases.push(TestCase {
                id: self.ids.for_text(description.unwrap_or_default(), &format!("test-{}", self.cases.len() + 1)),
                place: place.clone(),
                variables,
                assertions,
                transform: transform.clone(),
                grader: options.get("provider").cloned(),
                rubric_prompt: options.get("rubricPrompt").map(|item| item.place.clone()),
                description: description.map(str::to_owned),
                metadata: layers.merged("metadata").into_iter().map(|(key, item)| (key, item.value())).collect(),
                prompts: Clone::clone(&prompts),
                providers: Clone::clone(&providers),
                gaps,
            });
        }
    }

    /// `vars` is an object, or names the files that hold one.
    fn variables_of(&self, layers: &Layers, gaps: &mut Vec<Problem>) -> IndexMap<String, Item> {
        let mut variables = IndexMap::new();
        for item in layers.all().filter_map(|layer| layer.get("vars")).flat_map(Item::one_or_more) {
            let read = match item.text() {
                Some(name) => self.folders.file_named(name, &item.place).and_then(|path| Item::read(&path)),
                None => Ok(item.clone()),
            };
            if let Some(read) = value_or_gap(Some(read), gaps) {
                variables.extend(read.fields().iter().cloned());
            }
        }
        variables
    }

    /// Keeps a suite from passing as a whole while some of its tests are missing.
    fn add_stand_in(&mut self, gap: Problem, place: &Place) {
        self.cases.push(TestCase {
            id: self.ids.for_text("not imported", ""),
            place: place.clone(),
            // The prompt has to be rendered with something.
            variables: self.cases.first().map(|first| first.variables.clone()).unwrap_or_default(),
            assertions: Vec::new(),
            transform: None,
            grader: None,
            rubric_prompt: None,
            description: None,
            metadata: Map::new(),
            prompts: None,
            providers: None,
            gaps: vec![gap],
        });
    }
}

impl Layers<'_> {
    fn own(&self) -> impl Iterator<Item = &Item> {
        self.scenario.into_iter().chain([self.test])
    }

    fn all(&self) -> impl Iterator<Item = &Item> {
        std::iter::once(self.defaults).chain(self.own())
    }

    fn get(&self, key: &str) -> Option<&Item> {
        self.all().filter_map(|layer| layer.get(key)).last()
    }

    fn merged(&self, key: &str) -> IndexMap<String, Item> {
        self.all().filter_map(|layer| layer.get(key)).flat_map(Item::fields).cloned().collect()
    }
}

fn value_or_gap<T>(read: Option<Result<T, Problem>>, gaps: &mut Vec<Problem>) -> Option<T> {
    read?.map_err(|gap| gaps.push(gap)).ok()
}

/// Whether a list of `prompts` or `providers` takes the one with these names. No list takes all.
pub(super) fn is_chosen(list: Option<&[String]>, names: &[&str]) -> bool {
    let takes = |wanted: &String, name: &str| match wanted.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(':')),
    };
    list.is_none_or(|list| list.iter().any(|wanted| names.iter().any(|name| takes(wanted, name))))
}
