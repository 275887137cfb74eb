//! Chooses a suite's one judge and its one embedding model.

use super::assertion::Assertion;
use super::folders::Folders;
use super::item::Item;
use super::models::{Endpoints, Model};
use super::providers::Provider;
use super::remarks::Remarks;
use super::test_cases::TestCase;
use crate::error::Problem;

/// What promptfoo asks at OpenAI where a config names nothing.
const USUAL_JUDGE: &str = "gpt-6-sol";
const USUAL_EMBEDDINGS: &str = "text-embedding-3-large";

pub(super) struct Graders<'a> {
    pub(super) folders: &'a Folders,
    pub(super) endpoints: &'a mut Endpoints,
    /// The model under test, unless that is an app.
    pub(super) tested: Option<&'a Model>,
    pub(super) judge: Option<Model>,
    pub(super) embeddings: Option<Model>,
}

impl Graders<'_> {
    pub(super) fn need_judge(
        &mut self,
        assertion: &Assertion,
        test: &TestCase,
        remarks: &mut Remarks,
    ) -> Result<(), Problem> {
        let judge = match (self.named(assertion, test, "text", remarks)?, self.tested) {
            (Some(named), _) => named,
            (None, tested) => {
                // Who tests another vendor's model need not have a key for OpenAI.
                let own = tested.filter(|tested| tested.provider != "openai");
                let own = own.map(|tested| Model { params: serde_json::Map::new(), ..tested.clone() });
                let judge = own.unwrap_or_else(|| self.endpoints.at_openai(USUAL_JUDGE));
                let message = format!("no judge is named, so it is `{}` at `{}`", judge.model, judge.provider);
                remarks.note(assertion.place.problem(message).hint("choose another in the suite's `judge`"));
                judge
            }
        };
        keep_the_first(&mut self.judge, judge, assertion)
    }

    pub(super) fn need_embeddings(
        &mut self,
        assertion: &Assertion,
        test: &TestCase,
        remarks: &mut Remarks,
    ) -> Result<(), Problem> {
        let named = self.named(assertion, test, "embedding", remarks)?;
        let model = named.unwrap_or_else(|| self.endpoints.at_openai(USUAL_EMBEDDINGS));
        keep_the_first(&mut self.embeddings, Model { params: serde_json::Map::new(), ..model }, assertion)
    }

    /// `role` is `text` or `embedding`. A config names one provider, or one for each role.
    fn named(
        &mut self,
        assertion: &Assertion,
        test: &TestCase,
        role: &str,
        remarks: &mut Remarks,
    ) -> Result<Option<Model>, Problem> {
        let Some(written) = assertion.provider.as_ref().or(test.grader.as_ref()) else { return Ok(None) };
        let is_by_role = |item: &Item| item.get("text").or(item.get("embedding")).is_some();
        let entry = if is_by_role(written) { written.get(role) } else { Some(written) };
        let Some(entry) = entry.and_then(|entry| self.folders.listed_in(entry).into_iter().next()) else {
            return Ok(None);
        };
        let provider = Provider::of(&entry?)?;
        if !is_by_role(written) && provider.id.contains("embed") != (role == "embedding") {
            return Ok(None);
        }
        if super::apps::is_an_app(&provider.id) {
            let problem = provider.place.problem("this judge is a program, and promptmgr's judges are models");
            return Err(problem.hint("name a model, and import again"));
        }
        let mut model = self.endpoints.model_of(&provider, self.folders, remarks)?;
        // The judge's own request says what form its reply has.
        model.params.retain(|key, _| key != "response_format" && key != "text");
        Ok(Some(model))
    }
}

fn keep_the_first(chosen: &mut Option<Model>, model: Model, assertion: &Assertion) -> Result<(), Problem> {
    let first = chosen.get_or_insert_with(|| model.clone());
    if (&first.provider, &first.model) == (&model.provider, &model.model) {
        return Ok(());
    }
    let message = format!("this asks `{}`, and a suite has one such model, here `{}`", model.model, first.model);
    Err(assertion.place.problem(message).hint("name the same one everywhere, and import again"))
}
