//! The engine's steps and sources, through the library.

use std::sync::Arc;

use promptmgr::engine::source::{callback, list, random};
use promptmgr::engine::{
    Agent, AgentError, Cause, Flow, Goal, Llm, Loop, Parallel, Scenario, Session, Source, State, Structured,
    Subroutine, validate,
};
use promptmgr::model::{Message, ModelError, Reply, Request, Role, ScriptedModel, Stop, ToolChoice};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

fn lines<'a>(messages: impl Iterator<Item = &'a Message>) -> Vec<String> {
    messages.map(|message| format!("{:?}: {}", message.role, message.text())).collect()
}

fn asked(request: &Request) -> Vec<String> {
    lines(request.messages.iter().map(Arc::as_ref))
}

/// Spawning shows that the future is `Send`.
async fn run(agent: Agent) -> Result<Session, AgentError> {
    tokio::spawn(async move { agent.run().await }).await.unwrap()
}

async fn transcript(agent: Agent) -> Vec<String> {
    lines(run(agent).await.unwrap().messages())
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Order {
    id: u8,
}

#[tokio::test]
async fn only_literal_text_is_expanded() {
    let start = Session::empty().with_vars([("a", json!({"b": [1, {"c": "${a}"}]}))]);
    let agent = Agent::new()
        .system("${a.b.1.c} ${a.b} $${a} $5")
        .user(list(["${a}"]))
        .user(callback(|_: &Session| "${a}"))
        .assistant(Llm::new(ScriptedModel::new().say("${a}")));
    let said = lines(agent.execute(start).await.unwrap().messages());
    assert_eq!(said, [r#"System: ${a} [1,{"c":"${a}"}] ${a} $5"#, "User: ${a}", "User: ${a}", "Assistant: ${a}"]);
    assert!(matches!(run(Agent::new().user("${a")).await.unwrap_err().cause, Cause::Setup(_)));
}

#[tokio::test]
async fn a_list_keeps_its_place_for_one_run_and_ends_only_a_loop() {
    let turns = list(["a", "b", "c"]);
    let agent =
        Agent::new().user(turns.clone()).loop_forever(Agent::new().subroutine(Agent::new().user(turns.clone())));
    for _ in 0..2 {
        assert_eq!(transcript(agent.clone()).await, ["User: a", "User: b", "User: c"]);
    }
    assert!(matches!(run(agent.user(turns)).await.unwrap_err().cause, Cause::EndOfInput));
}

#[tokio::test]
async fn random_draws_are_even() {
    let draws = Loop::new(Agent::new().user(random(["a", "b", "c"]).seed(1))).max_iterations(3000);
    let session = run(Agent::new().add(draws)).await.unwrap();
    for item in ["a", "b", "c"] {
        assert!((900..1100).contains(&session.messages().filter(|message| message.text() == item).count()));
    }
}

#[tokio::test]
async fn a_tools_failures_go_back_to_the_model() {
    let calls = [json!({"id": "x"}), json!({"id": 0}), json!({"id": 1}), json!({"id": 2})];
    let model =
        calls.into_iter().fold(ScriptedModel::new(), |model, arguments| model.call("find", arguments)).say("Done");
    let llm =
        Llm::new(model.clone()).tool_choice(ToolChoice::Required).tool(
            "find",
            "Finds.",
            async |Order { id }| match id {
                0 => Err("no such order".into()),
                1 => panic!("a bug"),
                _ => Ok(json!({"state": "shipped"})),
            },
        );
    let session = run(Agent::new().user("?").assistant(llm)).await.unwrap();
    let results: Vec<Value> =
        session.messages_by_role(Role::ToolResult).map(|result| result.parse().unwrap()).collect();
    assert!(results[0]["error"].as_str().unwrap().contains("do not fit its schema"));
    assert_eq!(
        results[1..],
        [json!({"error": "no such order"}), json!({"error": "the handler panicked"}), json!({"state": "shipped"})]
    );
    assert_eq!([0, 1].map(|turn| model.requests()[turn].tool_choice), [ToolChoice::Required, ToolChoice::Auto]);

    let eager = Llm::new(ScriptedModel::new().call("a", json!({})).call("a", json!({}))).max_tool_calls(1);
    assert!(matches!(run(Agent::new().assistant(eager)).await.unwrap_err().cause, Cause::TooManyToolCalls(1)));
}

#[tokio::test]
async fn a_rejection_is_in_the_next_request_alone_and_tools_do_not_run_twice() {
    let model =
        ScriptedModel::new().call("find", json!({"id": 1})).say("one one").say("two two").say("ok").say("later");
    let llm = Llm::new(model.clone()).tool("find", "Finds.", async |Order { id }| Ok(id));
    let valid = llm.clone().validate(validate::all([validate::length(..3), validate::regex("^o")])).max_attempts(3);
    let said = transcript(Agent::new().user("?").assistant(valid).assistant(llm)).await;
    assert_eq!(said, ["User: ?", "Assistant: ", "ToolResult: 1", "Assistant: ok", "Assistant: later"]);
    let instruction = "User: Use at most 2 characters; that had 7.\nThe text must match the pattern `^o`.";
    assert_eq!(asked(&model.requests()[3])[2..], ["ToolResult: 1", "Assistant: two two", instruction]);
    assert_eq!(asked(&model.requests()[4]), said[..4]);
}

#[tokio::test]
async fn out_of_tries_is_an_error_or_a_warning_and_a_providers_fault_is_never_hidden() {
    let source = || list(["aaa", "bbb", "c"]).validate(validate::length(..2));
    let error = run(Agent::new().user(source().max_attempts(2))).await.unwrap_err();
    assert!(matches!(error.cause, Cause::Invalid { attempts: 2, .. }));
    let session = run(Agent::new().user(source().max_attempts(2).raise_error(false))).await.unwrap();
    assert_eq!((lines(session.messages()), session.warnings().len()), (vec!["User: bbb".to_owned()], 1));
    let once = run(Agent::new().user("aaa".validate(validate::length(..2)).max_attempts(5))).await.unwrap_err();
    assert!(matches!(once.cause, Cause::Invalid { attempts: 1, .. }));

    let down = Llm::new(ScriptedModel::new().reply(Err(ModelError::unavailable("down"))));
    let error = run(Agent::new().assistant(down.validate(validate::json()).max_attempts(3).raise_error(false))).await;
    assert!(matches!(error.unwrap_err().cause, Cause::Model(_)));
}

#[tokio::test]
async fn a_subroutine_merges_as_its_options_say() {
    let body = Agent::new()
        .user(callback(|child: &Session| format!("saw {}", child.messages().len())))
        .transform(|child| child.with_var("n", 2));
    let after = async |subroutine: Subroutine| {
        let session = run(Agent::new()
            .user("first")
            .transform(|parent| parent.with_vars([("n", 1), ("own", 1)]))
            .add(subroutine))
        .await
        .unwrap();
        json!([session.last_text(), session.get_var("n"), session.get_var("own")])
    };
    let plain = Subroutine::new(body);
    assert_eq!(after(plain.clone()).await, json!(["saw 1", 2, 1]));
    assert_eq!(after(plain.clone().isolated_context()).await, json!(["saw 0", 1, 1]));
    assert_eq!(after(plain.clone().retain_messages(false)).await, json!(["first", 2, 1]));
    assert_eq!(after(plain.init_with(|_: Session| Session::empty())).await, json!(["saw 0", 2, 1]));
}

#[tokio::test]
async fn parallel_keeps_its_order_and_drops_what_fails() {
    let down = || Llm::new(ScriptedModel::new().reply(Err(ModelError::unavailable("down"))));
    let sources = Parallel::new().add_source("aa", 1).add_source(down(), 1).add_source("bb", 2);
    let session = run(Agent::new().add(sources.clone())).await.unwrap();
    assert_eq!(
        (lines(session.messages()).join(" "), session.warnings().len()),
        ("Assistant: aa Assistant: bb Assistant: bb".to_owned(), 1)
    );
    assert_eq!(transcript(Agent::new().add(sources.best())).await, ["Assistant: aa"]);
    assert!(run(Agent::new().add(Parallel::new().add_source(down(), 1))).await.is_err());
    assert!(transcript(Agent::new().add(Parallel::new().best())).await.is_empty());
}

#[tokio::test]
async fn a_structured_reply_can_come_through_a_forced_call() {
    let model = ScriptedModel::new()
        .call("generateStructuredOutput", json!({"id": 300}))
        .call("generateStructuredOutput", json!({"id": 7}));
    let session = run(Agent::new()
        .user("?")
        .add(Structured::of::<Order>(Llm::new(model.clone())).through_tool().max_attempts(2)))
    .await
    .unwrap();
    assert_eq!((session.structured::<Order>().unwrap().id, session.last_text().as_ref()), (7, r#"{"id":7}"#));
    assert!(session.last_message().unwrap().tool_calls.is_empty());
    let request = &model.requests()[1];
    assert_eq!(
        (request.tool_choice, &request.tools[0].input_schema["required"]),
        (ToolChoice::Required, &json!(["id"]))
    );
    assert!(asked(request)[2].contains("does not fit the schema"));
}

#[tokio::test]
async fn a_simulated_user_sees_the_roles_turned_round() {
    let person = ScriptedModel::new().say("Hi").say("Thanks");
    let user = Llm::new(person.clone()).instructions("Be a customer.");
    let said = transcript(Agent::new().system("Secret.").user(user.clone()).assistant("Hello").user(user)).await;
    assert_eq!(said, ["System: Secret.", "User: Hi", "Assistant: Hello", "User: Thanks"]);
    assert_eq!(
        asked(&person.requests()[1]),
        ["System: Be a customer.", "User: Start the conversation.", "Assistant: Hi", "User: Hello"]
    );
}

#[tokio::test]
async fn a_scenario_offers_each_goal_its_tools_and_records_how_it_went() {
    let yes = json!({"reasoning": "", "is_satisfied": true});
    let model = ScriptedModel::new()
        .call("ask_user", json!({"prompt": "Topic?"}))
        .say("Hm.")
        .call("check_goal", yes.clone())
        .call("check_goal", yes)
        .say("No.");
    let scenario = Scenario::system("Research.")
        .llm(Llm::new(model.clone()).tool("find", "Finds.", async |Order { id }| Ok(id)))
        .user_source("Tides")
        .step(Goal::new("Ask").allow_interaction())
        .step("Find")
        .step(Goal::new("Never").max_attempts(2).is_satisfied(|_: &Session, _| false));
    let session = scenario.run().await.unwrap();
    let outcome = |goal, satisfied, attempts| json!({"goal": goal, "satisfied": satisfied, "attempts": attempts});
    assert_eq!(
        session.get_var("goals").unwrap(),
        &json!([outcome("Ask", true, 1), outcome("Find", true, 2), outcome("Never", false, 2)])
    );
    let results: Vec<_> = session.messages_by_role(Role::ToolResult).map(|result| result.text()).collect();
    assert_eq!(results, [r#"{"answer":"Tides"}"#, r#"{"is_satisfied":true}"#, r#"{"is_satisfied":false}"#]);

    let requests = model.requests();
    let tools = |turn: usize| requests[turn].tools.iter().map(|tool| tool.name.clone()).collect::<Vec<_>>();
    assert_eq!([tools(0), tools(1)], [["check_goal", "ask_user"], ["find", "check_goal"]]);
    assert_eq!(
        (asked(&requests[0])[0].as_str(), session.warnings().len()),
        ("System: Research.\n\nCurrent goal: Ask", 1)
    );
    // Some APIs refuse a request that ends on the model's own turn.
    assert!(
        requests.iter().all(|request| matches!(request.messages.last().unwrap().role, Role::User | Role::ToolResult))
    );
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Counter {
    count: u8,
}

#[tokio::test]
async fn a_typed_step_keeps_the_variables_that_it_does_not_know() {
    let typed = Agent::<Counter>::typed().transform(|session| session.update(|vars| vars.count += 1));
    let start = Session::empty().with_vars([("count", 1), ("other", 5)]);
    let end = Agent::new().add(typed.clone()).execute(start).await.unwrap();
    assert_eq!(json!(end.vars()), json!({"count": 2, "other": 5}));
    assert!(matches!(run(Agent::new().add(typed)).await.unwrap_err().cause, Cause::Type(_)));

    let noted =
        end.add_message_with(Message::new(Role::User, "Hi"), json!({"count": "many"}).as_object().unwrap()).unwrap();
    assert!(noted.typed::<Counter, Counter>().is_err() && noted.typed::<Counter, Value>().is_ok());
}

#[tokio::test]
async fn a_session_survives_json_whole() {
    let llm = Llm::new(ScriptedModel::new().call("find", json!({"id": 1})).say(r#"{"id": 1}"#)).tool(
        "find",
        "Finds.",
        async |Order { id }| Ok(id),
    );
    let session =
        run(Agent::new().user("?").assistant(Structured::of::<Order>(llm))).await.unwrap().with_var("a", json!([null]));
    let back: Session = serde_json::from_str(&serde_json::to_string(&session).unwrap()).unwrap();
    assert!(back.messages().eq(session.messages()) && back.vars() == session.vars());

    let stored: Session = serde_json::from_str(include_str!("../formats/1/session.json")).unwrap();
    assert_eq!(json!(stored), serde_json::from_str::<Value>(include_str!("../formats/1/session.json")).unwrap());
}

#[tokio::test]
async fn a_flow_has_defaults_and_runs_no_parser_on_a_fault() {
    let model = ScriptedModel::new().say("one").say("two");
    let flow = Flow::new(model.clone());
    let state = flow.invoke(flow.invoke(State::new(Counter { count: 1 })).await.unwrap()).await.unwrap();
    assert_eq!(
        asked(&model.requests()[1]),
        ["User: Counter { count: 1 }", "Assistant: one", "User: Counter { count: 1 }"]
    );
    assert_eq!((state.messages.len(), state.value.count), (4, 1));

    let mut cut_off = Reply::from(Message::new(Role::Assistant, "tw"));
    cut_off.stop = Some(Stop::CutOff("length".to_owned()));
    for reply in [Err(ModelError::unavailable("down")), Ok(cut_off)] {
        let failing = flow.clone().with_model(ScriptedModel::new().reply(reply)).with_parser(|_, _| panic!("it ran"));
        assert!(failing.invoke(state.clone()).await.is_err());
    }
}

#[tokio::test]
async fn a_question_that_finds_no_answer_still_gets_a_result() {
    let model = ScriptedModel::new().call("ask_user", json!({"prompt": "Topic?"}));
    let scenario = Scenario::system("Ask.")
        .llm(Llm::new(model))
        .user_source(list([""; 0]))
        .step(Goal::new("Ask").allow_interaction());
    let said = transcript(Agent::new().loop_forever(scenario)).await;
    assert_eq!(said.last().unwrap(), r#"ToolResult: {"error":"the input has ended"}"#);
}
