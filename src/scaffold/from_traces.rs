//! Turns decisions that were really made into cases.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::add_case::Imported;
use crate::check::CaseValues;
use crate::dataset::NewRow;
use crate::error::{Diagnostics, Problem};
use crate::project::Project;
use crate::text::count;
use crate::trace::Trace;
use crate::{json, redact};

impl Project {
    /// A trace's inputs become the input, and its action is expected. Of several with the same inputs, the first counts.
    pub(crate) fn import_traces(
        &self,
        suite_id: &str,
        traces: &[Trace],
        tags: &[String],
        found: &mut Diagnostics,
    ) -> Result<Imported, Problem> {
        let suite = self.suite(suite_id)?;
        let locked = self.lock_dataset(suite)?;
        let mut ids = HashSet::new();
        let mut inputs = HashSet::new();
        locked.dataset.visit_if_present(|case| {
            inputs.insert(json::digest(&json::canonical(case.input())));
            ids.insert(case.id);
        })?;
        let path = if suite.trace.is_some() { "trace.decision.action" } else { "output.decision.action" };
        let case = |trace: &Trace| {
            let action = trace.reasoning.decision.as_ref().map(|decision| decision.action.trim());
            // `completed` stands where a model made no decision.
            let action =
                action.filter(|action| !matches!(*action, "" | "completed") && !trace.reasoning.inputs.is_empty())?;
            let input: Map<_, _> =
                trace.reasoning.inputs.iter().map(|input| (input.key.clone(), input.value.clone())).collect();
            let id = format!("trace-{:08x}", json::digest(&trace.trace_id) >> 32);
            let mut case = json!({"caseId": id, "input": input, "expected": {"decision": {"action": action}}});
            if self.config.privacy.redacts() {
                ["input", "expected"].into_iter().for_each(|key| redact::value(&mut case[key]));
            }
            case["checks"] =
                json!([{"path": path, "op": "equals", "expectedPath": "decision.action", "ignoreCase": true}]);
            let mut fields = case.as_object()?.clone();
            fields.extend((!tags.is_empty()).then(|| ("tags".to_owned(), Value::from(tags))));
            Some((id, fields))
        };
        let usable: Vec<_> = traces.iter().filter_map(case).collect();
        if usable.is_empty() {
            let problem = Problem::new("no sealed trace has both inputs and a decision");
            return Err(
                problem.hint("`promptmgr trace list` shows what is stored; `--file` and `--tenant` look elsewhere")
            );
        }
        if usable.len() < traces.len() {
            found.warn(Problem::new(format!(
                "left out {} without inputs or a decision",
                count(traces.len() - usable.len(), "trace")
            )));
        }
        if suite.trace.is_none() {
            let problem =
                self.problem_in(suite, "id", format!("the suite has no `trace`, so the cases check `{path}`"));
            found.warn(problem.hint("its prompt has to ask for that field"));
        }
        let total = usable.len();
        let is_new = |(id, fields): &(String, Map<String, Value>)| {
            !ids.contains(id)
                && inputs.insert(json::digest(&json::canonical(fields["input"].clone())))
                && ids.insert(id.clone())
        };
        let added: Vec<_> = usable.into_iter().filter(is_new).map(|(_, fields)| NewRow::new(fields)).collect();
        let skipped = total - added.len();
        locked.import(added, skipped, found)
    }
}
