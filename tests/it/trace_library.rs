//! The trace library: its stages, its sinks and its exports.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use promptmgr::engine::{Agent, Llm};
use promptmgr::model::{Api, ScriptedModel};
use promptmgr::trace::*;
use serde_json::{Value, json};

use crate::support::{Project, Provider, Reply};

const REPLY: &str =
    r#"{"steps": [{"title": "Cost"}, {"title": "Risk", "opposes": ["s1"]}], "decision": {"action": "hold"}}"#;

fn subject() -> Subject {
    Subject::new("agent", "claims", "claim", "C-1")
}

fn step(number: usize) -> Step {
    Step::new(format!("s{number}"), "A reason", "other")
}

/// Keeps each batch's keys, unless it is down.
#[derive(Default)]
struct Probe {
    batches: Mutex<Vec<Vec<String>>>,
    is_down: AtomicBool,
}

#[promptmgr::async_trait]
impl Sink for Probe {
    async fn write(&self, events: &[Event]) -> Result<(), TraceError> {
        if self.is_down.load(Ordering::Relaxed) {
            return Err(TraceError::Sink("down".to_owned()));
        }
        self.batches.lock().unwrap().push(events.iter().map(|event| event.event_key.clone()).collect());
        Ok(())
    }
}

impl Probe {
    fn sizes(&self) -> Vec<usize> {
        self.batches.lock().unwrap().iter().map(Vec::len).collect()
    }
}

#[tokio::test]
async fn the_file_and_the_server_give_back_what_was_written() {
    let project = Project::empty();
    let server = project.serve("trace serve");
    let file = LocalTracer::new().console(false).file_path(project.root.join("t.jsonl")).client();
    for client in [file, Client::new(&server.origin, Some(&server.secret), Some("équipe"))] {
        let mut trace = client.start_trace(subject()).await.unwrap();
        trace.add_step(step(1)).await.unwrap();
        trace.add_step(step(2).evidence(EvidenceKind::Url, "x")).await.unwrap();
        trace.add_step(step(1).confidence(2.0)).await.unwrap();
        trace.set_discussion_data(Discussion::new("Pay?")).await.unwrap();
        assert!(trace.transform().is_err());
        let sealed = trace.seal(Decision::new("d", "approve")).await.unwrap();
        assert_eq!(sealed.validation_status, ValidationStatus::Invalid);
        assert_eq!(client.validate_trace(trace.id()).await.unwrap(), sealed);
        assert_eq!(client.get_trace(trace.id()).await.unwrap().reasoning, trace.trace().reasoning);
        assert!(matches!(client.transform_trace(trace.id()).await, Err(TraceError::Invalid(_))));
        assert!(matches!(trace.add_step(step(3)).await, Err(TraceError::Closed(Status::Sealed))));

        let mut later = client.start_trace(Subject::new("other", "orders", "order", "1")).await.unwrap();
        later.abort(Some("cancelled")).await.unwrap();
        let ids = async |query: Query| -> Vec<String> {
            client.list_traces(&query).await.unwrap().traces.into_iter().map(|trace| trace.trace_id).collect()
        };
        assert_eq!(ids(Query::default()).await, [later.id(), trace.id()]);
        for query in [
            Query::default().limit(1).page(2),
            Query::default().agent_id("agent"),
            Query::default().status(Status::Sealed),
        ] {
            assert_eq!(ids(query).await, [trace.id()]);
        }
        let stats = client.get_validation_stats().await.unwrap();
        assert_eq!((stats.total, stats.invalid, stats.aborted, stats.mean_score), (2, 1, 1, Some(0.4)));
        assert!(matches!(client.get_trace("no/such").await, Err(TraceError::NotFound(_))));
    }
}

#[tokio::test]
async fn a_half_written_line_loses_only_itself() {
    let project = Project::empty();
    let client = Client::with_sink(FileSink::new(project.root.join("t.jsonl")));
    let mut trace = client.start_trace(subject()).await.unwrap();
    trace.add_step(step(1).text("é")).await.unwrap();
    let text = project.read("t.jsonl");
    project.write("t.jsonl", &text.as_bytes()[..=text.find('é').unwrap()]);
    trace.add_step(step(2)).await.unwrap();
    assert_eq!(client.get_trace(trace.id()).await.unwrap().reasoning.steps, [step(2)]);
    project.call("trace list --file t.jsonl").exits(0).complains("t.jsonl:2: this is no whole event").says("claim C-1");
}

#[tokio::test]
async fn an_agents_own_prompt_wins_over_the_servers_and_that_over_the_built_in() {
    let project = Project::empty();
    project.write("theirs.md", "The server's.");
    let server = project.serve("trace serve --decision-prompt theirs.md");
    let llm = Llm::new(promptmgr::model::Provider::new(Api::OpenAiChat, &project.provider.url, "m"));
    let agent = || TracedAgent::new(Client::new(&server.origin, Some(&server.secret), None), "claims", "C-1");
    let mut own = Prompts::default();
    own.decision = Some("Its own.".to_owned());
    let stages = [
        (agent().prompts(own), "Its own."),
        (agent(), "The server's."),
        (agent().use_argument_prompt(true), ARGUMENT_SYSTEM_PROMPT),
    ];
    for (mut agent, system) in stages {
        agent.chat(&llm, "Pay ${it}?", &[("sum", 5.into())]).await.unwrap();
        let asked = format!("Pay ${{it}}?\n\nContext:\n- sum: 5\n\n{STRUCTURED_OUTPUT_SUFFIX}");
        let sent = project.provider.requests().pop().unwrap().body["messages"].take();
        assert_eq!(sent, json!([{"role": "system", "content": system}, {"role": "user", "content": asked}]));
        assert_eq!(agent.end().await.unwrap().reasoning.decision, Some(Decision::new("d_C-1", "completed")));
    }
}

#[tokio::test]
async fn later_chats_keep_their_steps_apart_and_every_export_is_written() {
    let (project, probe) = (Project::empty(), Arc::new(Probe::default()));
    let llm = Llm::new(ScriptedModel::new().say(REPLY).say(REPLY).say("- Two words"));
    let agent = TracedAgent::new(Client::with_sink(Arc::clone(&probe)), "claims", "C-1").use_structured_prompt(false);
    let work = async |agent: &mut TracedAgent| {
        agent.chat(&llm, "One", &[]).await?;
        probe.is_down.store(true, Ordering::Relaxed);
        agent.chat(&llm, "Two", &[]).await?;
        probe.is_down.store(false, Ordering::Relaxed);
        agent.chat(&llm, "Three", &[]).await
    };
    let (_, trace) = traced(agent, work).await.unwrap();
    assert_eq!(probe.sizes(), [1, 3, 4, 1]);
    let stats = json!({"word_count": 3, "step_count": 5, "relation_count": 2, "input_count": 0, "categories": ["cost_benefit", "other", "risk_assessment"], "has_decision": true});
    assert_eq!(json!(trace.stats()), stats);
    for _ in 0..2 {
        let at = |name: &str| project.root.join(name);
        let written = [
            trace.export_json(at("a")),
            trace.export_jsonl(at("b")),
            trace.export_text(at("c")),
            trace.export_markdown(at("d")),
            trace.export_mermaid(at("e")),
        ];
        written.into_iter().for_each(Result::unwrap);
    }
    assert_eq!(serde_json::from_str::<Trace>(&project.read("a")).unwrap(), trace);
    assert_eq!((project.read("b").lines().count(), project.read("c").matches("c2_s2 opposes c2_s1").count()), (2, 1));
    assert!(project.read("d").contains("## Decision\n- hold") && project.read("e").contains("n3 -->|opposes| n2"));

    let failing = traced(TracedAgent::new(Client::with_sink(Arc::clone(&probe)), "w", "e"), async |agent| {
        agent.chat(&llm, "Four", &[]).await
    });
    assert!(matches!(failing.await, Err(TraceError::Agent(_))));
    assert_eq!(probe.batches.lock().unwrap().pop().unwrap(), ["trace.aborted"]);
}

#[tokio::test]
async fn a_wrapped_model_is_asked_the_same_and_answers_though_tracing_fails() {
    let project = Project::empty();
    let provider = Provider::replying(vec![crate::support::chat_reply(json!({"content": REPLY}), "stop")]);
    let model = promptmgr::model::Provider::new(Api::OpenAiChat, &provider.url, "m");
    let client = Client::with_sink(FileSink::new(project.root.join("t.jsonl")));
    let broken = Client::with_sink(FileSink::new(&project.root));
    let llms = [
        Llm::new(model.clone()),
        Llm::new(instrument(model.clone(), client.clone(), "claims")),
        Llm::new(instrument(model.clone(), client.clone(), "claims")).param("entity_id", "C-7"),
        Llm::new(instrument(model, broken, "claims")),
    ];
    for llm in llms {
        assert_eq!(Agent::new().user("Pay?").assistant(llm).run().await.unwrap().last_text(), REPLY);
    }
    assert_eq!(provider.calls(), 4);
    assert!(provider.requests().iter().all(|request| request.body == provider.requests()[0].body));
    let traces = client.list_traces(&Query::default()).await.unwrap().traces;
    assert_eq!(traces.iter().map(|trace| &trace.subject.entity_id).collect::<Vec<_>>(), ["C-7", "auto_claims"]);
    assert_eq!(traces[0].transform().unwrap().arguments[1].level, 1);
}

#[tokio::test(start_paused = true)]
async fn a_buffer_flushes_at_ten_on_time_and_on_close_and_keeps_what_failed() {
    let probe = Arc::new(Probe::default());
    let client = Client::with_sink(Buffered::new(Arc::clone(&probe)));
    let mut trace = client.start_trace(subject()).await.unwrap();
    let mut add = async |numbers: std::ops::Range<usize>| {
        for number in numbers {
            trace.add_step(step(number)).await.unwrap();
        }
    };
    add(0..12).await;
    assert_eq!(probe.sizes(), [1, 10]);
    tokio::time::sleep(Duration::from_millis(5001)).await;
    probe.is_down.store(true, Ordering::Relaxed);
    add(12..23).await;
    assert!(client.close().await.is_err());
    probe.is_down.store(false, Ordering::Relaxed);
    client.close().await.unwrap();
    add(23..24).await;
    trace.seal(Decision::new("d", "go")).await.unwrap();
    assert_eq!(probe.sizes(), [1, 10, 2, 11, 2]);
    assert_eq!(
        probe.batches.lock().unwrap().concat()[1..25],
        (0..24).map(|at| format!("deliberation.step:s{at}")).collect::<Vec<_>>()
    );
}

#[tokio::test]
async fn the_http_sink_tries_three_times_but_not_after_a_refusal() {
    let reply = |status| Reply { headers: vec![("retry-after", "0")], ..Reply::json(status, json!({})) };
    for (statuses, calls, is_ok) in [(&[429, 503, 200][..], 3, true), (&[500], 3, false), (&[401], 1, false)] {
        let server = Provider::replying(statuses.iter().copied().map(reply).collect());
        let started = Client::new(&server.url, Some("k"), Some("t")).start_trace(subject()).await;
        assert_eq!((started.is_ok(), server.calls()), (is_ok, calls));
        let (first, last) = (server.requests().remove(0), server.requests().pop().unwrap());
        assert_eq!((&first.body, last.headers["x-tenant-id"].as_bytes()), (&last.body, &b"t"[..]));
    }
}

#[test]
fn what_fits_the_function_schema_is_extracted_and_the_prompts_name_every_category() {
    let step = json!({"id": "a", "title": "Cost", "reasoning": "Cheap"});
    let arguments: Value = json!({"reasoning_steps": [step], "decision": {"action": "buy", "rationale": "Cheap"}});
    assert!(jsonschema::is_valid(&openai_function_schema()["parameters"], &arguments));
    assert!(!jsonschema::is_valid(&anthropic_tool_schema()["input_schema"], &json!({"reasoning_steps": []})));
    assert_eq!(extract(&arguments.to_string()).score(), 0.35);
    assert!(RECOMMENDED_CATEGORIES.iter().all(|name| DECISION_SYSTEM_PROMPT.contains(name)));
    assert!(SIGNIFICANCE_LEVELS.iter().all(|name| serde_json::from_value::<Significance>(json!(name)).is_ok()));
    assert_eq!((RECOMMENDED_CATEGORIES.len(), EVENT_TYPES.len()), (21, 18));
}
