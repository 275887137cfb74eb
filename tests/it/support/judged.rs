//! A project whose model and judge are two functions.

use serde_json::{Value, json};

use super::{Project, Provider, Reply, Request, chat_reply};

/// What the suite's own model is asked.
pub struct Asked {
    /// The input is `q` and this.
    pub number: usize,
    /// Whether the prompt has been edited.
    pub is_new: bool,
    pub model: String,
}

pub fn saying(text: impl ToString) -> Reply {
    chat_reply(json!({"role": "assistant", "content": text.to_string()}), "stop")
}

pub fn outage() -> Reply {
    Reply::json(503, json!({"error": {"message": "down"}}))
}

/// Cases `c0`, `c1` and so on, which have only an input.
pub fn bare_cases(count: usize) -> Vec<Value> {
    (0..count).map(|number| json!({"caseId": format!("c{number}"), "input": format!("q{number}")})).collect()
}

pub fn is_to_the_judge(request: &Request) -> bool {
    request.body["model"].as_str().unwrap().starts_with("judge")
}

impl Project {
    /// The judge gets the JSON that it is shown, with its own name under `model`.
    pub fn judged(
        cases: &[Value],
        model: impl Fn(Asked) -> Reply + Send + Sync + 'static,
        judge: impl Fn(Value) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let provider = Provider::new(move |request, _| {
            let text = |index: usize| request.body["messages"][index]["content"].as_str().unwrap();
            if is_to_the_judge(request) {
                let mut shown: Value = serde_json::from_str(text(1)).unwrap();
                shown["model"] = request.body["model"].clone();
                return judge(shown);
            }
            let name = request.body["model"].as_str().unwrap().to_owned();
            model(Asked { number: text(1)[1..].parse().unwrap(), is_new: text(0).contains("EDIT"), model: name })
        });
        let project = Self::at(provider, cases);
        project.set("/suites/0/judge", json!({"provider": "local", "model": "judge"}));
        project
    }

    pub fn answering(cases: &[Value], model: impl Fn(Asked) -> Reply + Send + Sync + 'static) -> Self {
        Self::judged(cases, model, |_| outage())
    }

    pub fn with_scores(self, scores: Value) -> Self {
        self.set_checks("assertions", json!({ "scores": scores }));
        self
    }

    pub fn with_gate(self, gate: Value) -> Self {
        self.set("/suites/0/gate", gate);
        self
    }

    /// Commits it, and then edits its prompt.
    pub fn edited(self) -> Self {
        self.commit();
        self.edit_prompt();
        self
    }

    pub fn judge_calls(&self) -> usize {
        self.provider.requests().iter().filter(|request| is_to_the_judge(request)).count()
    }
}
