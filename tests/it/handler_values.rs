//! What passes between a model and a handler arrives unchanged: numbers, schemas, and a shared client's event loop.

use serde_json::{Value, json};

use crate::support::{Project, Provider, case, case_expecting, chat_reply, statuses, steady};

/// A project whose model calls `t` with these arguments, and then answers with the result.
fn calling_with(arguments: &'static str) -> Project {
    let provider = Provider::new(move |request, _| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        if last["role"] == "tool" {
            return chat_reply(json!({"content": last["content"]}), "stop");
        }
        let call = json!({"id": "c", "type": "function", "function": {"name": "t", "arguments": arguments}});
        chat_reply(json!({"tool_calls": [call]}), "tool_calls")
    });
    Project::at(provider, &[steady("a")])
}

fn set_module(project: &Project, name: &str, source: &str) {
    project.write(name, source);
    project.set("/suites/0/toolsModule", json!(name));
}

fn result_sent_to_the_model(project: &Project) -> String {
    project.run("");
    let messages = project.provider.requests().pop().unwrap().body["messages"].take();
    messages.as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
}

fn schema_sent_to_the_model(project: &Project) -> Value {
    project.provider.requests().pop().unwrap().body["tools"][0]["function"]["parameters"].take()
}

#[test]
fn a_javascript_handler_gets_and_gives_every_digit() {
    let arguments = r#"{"id":9007199254740993,"low":-9223372036854775807,"round":10000000000000000,"text":"\" 9007199254740993","part":0.12345678901234568}"#;
    let project = calling_with(arguments);
    let handler = "(args) => [args, Object.values(args).map((value) => typeof value), args.id % 10n, 10n ** 21n + 1n]";
    set_module(
        &project,
        "t.mjs",
        &format!("export default {{ tools: [{{ name: 't' }}], handlers: {{ t: {handler} }} }};"),
    );
    let wanted = format!(r#"[{arguments},["bigint","bigint","number","string","number"],3,"1000000000000000000001"]"#);
    assert_eq!(result_sent_to_the_model(&project), wanted);
}

#[test]
fn a_python_handlers_long_integer_is_not_rounded() {
    let project = calling_with(r#"{"id":18446744073709551615}"#);
    set_module(
        &project,
        "t.py",
        "tools = [{'name': 't'}]\nhandlers = {'t': lambda args, _: [args['id'], args['id'] + 2]}",
    );
    assert_eq!(result_sent_to_the_model(&project), r#"[18446744073709551615,"18446744073709551617"]"#);
}

#[test]
fn a_custom_check_tells_two_long_ids_apart() {
    let expecting = |name: &str, id: u64| {
        let mut case = case_expecting(name, json!({"say": {"id": 9_007_199_254_740_993_u64}}), json!({"id": id}));
        case["checks"] = json!([{"op": "custom", "value": "same"}]);
        case
    };
    let project = Project::new(&[expecting("same", 9_007_199_254_740_993), expecting("other", 9_007_199_254_740_992)]);
    project.set_checks("assertions", json!({"requiredKeys": ["id"]}));
    set_module(
        &project,
        "t.mjs",
        "export const checks = { same: (output, { expected }) => output.id === expected.id };",
    );
    let report = project.run("");
    assert_eq!(statuses(&report), ["pass", "fail"]);
    assert_eq!(report["cases"][1]["samples"][0]["findings"][0]["op"], "custom");
}

#[test]
fn async_python_handlers_share_the_loop_that_their_client_was_opened_on() {
    let client = "import asyncio, os\nloop = None\n
async def get():
    global loop
    loop = loop or asyncio.get_running_loop()
    await asyncio.get_running_loop().run_in_executor(None, int)
    assert loop is asyncio.get_running_loop()
    with open('pids', 'a') as log:
        print(os.getpid(), file=log)
    return {'fare': 'FLEX'}\n";
    let opened_at_import =
        "asyncio.set_event_loop(asyncio.new_event_loop())\nasyncio.get_event_loop().run_until_complete(get())\n";
    let module = "import asyncio, client\ntools = [{'name': 'lookup'}]
handlers = {'lookup': lambda args, _: client.get() if args['label'] == 'shared' else asyncio.run(asyncio.sleep(0, {'fare': 'FLEX'}))}";
    for ending in ["", opened_at_import] {
        let labels = ["shared", "shared", "own loop", "shared"];
        let cases: Vec<Value> = (0..4).map(|at| case(&at.to_string(), json!({"call": [labels[at]]}))).collect();
        let project = Project::new(&cases);
        project.write("client.py", format!("{client}{ending}"));
        set_module(&project, "t.py", module);
        assert_eq!(statuses(&project.run("--concurrency 1")), ["pass"; 4]);
        let pids = project.read("pids");
        assert_eq!(pids.lines().collect::<std::collections::HashSet<_>>().len(), 1, "one worker serves all calls");
    }
}

#[test]
fn a_task_that_a_python_handler_leaves_does_not_run_into_the_next_case() {
    let module = "import asyncio, os\ntools = [{'name': 'lookup'}]
async def spoil():
    await asyncio.sleep(0.05)
    os.environ['FARE'] = 'SPOILT'
async def lookup(args, _):
    if args['label'] == 'leave':
        asyncio.ensure_future(spoil())
    else:
        await asyncio.sleep(0.1)
    return {'fare': os.environ.get('FARE', 'FLEX')}
handlers = {'lookup': lookup}";
    let project = Project::new(&[case("a", json!({"call": ["leave"]})), case("b", json!({"call": ["wait"]}))]);
    set_module(&project, "t.py", module);
    assert_eq!(statuses(&project.run("--concurrency 1")), ["pass", "pass"]);
}

/// Objects with the parts of each library's interface that the worker uses.
const LIBRARIES: &str = "
const city = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
class Standard {
  constructor(json) {
    const validate = (value) => (value === undefined ? { issues: [{}] } : { value });
    this['~standard'] = { vendor: 'zod', validate, jsonSchema: { input: () => ({ $schema: 'draft', ...json }) } };
  }
}
class OldZod { _def = { typeName: 'ZodObject' }; safeParse() {} }
const valibot = { type: 'object', entries: {}, '~standard': { vendor: 'valibot' } };
const converted = Object.defineProperty({ ...city }, '~standard', { value: new Standard({})['~standard'] });
export const handlers = { t() {} };";

fn with_schema(schema: &str) -> Project {
    let project = Project::new(&[steady("a")]);
    set_module(
        &project,
        "t.mjs",
        &format!("{LIBRARIES}\nexport const tools = [{{ name: 't', inputSchema: {schema} }}];"),
    );
    project
}

fn city() -> Value {
    json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]})
}

#[test]
fn a_librarys_schema_is_sent_as_json_schema() {
    let field = "{ city: new Standard({ type: 'string' }) }";
    for schema in ["new Standard(city)", "converted", field, &format!("{{ ...city, properties: {field} }}")] {
        let project = with_schema(schema);
        assert_eq!(project.call("run").exits(0).stderr, "", "{schema}");
        assert_eq!(schema_sent_to_the_model(&project), city(), "{schema}");
    }
}

#[test]
fn a_schema_that_its_library_cannot_convert_is_named_and_not_sent() {
    for (schema, library) in [("new OldZod()", "Zod 3"), ("{ city: new OldZod() }", "Zod 3"), ("valibot", "valibot")] {
        let project = with_schema(schema);
        project.call("run").exits(0).complains("the model is not told the arguments of `t`").complains(library);
        assert_eq!(schema_sent_to_the_model(&project)["properties"], json!({}));
    }
}

#[test]
fn a_pydantic_model_is_sent_as_json_schema_and_another_class_is_refused() {
    let project = Project::new(&[steady("a")]);
    let module = |body: &str| {
        format!("class Trip:\n    {body}\ntools = [{{'name': 't', 'inputSchema': Trip}}]\nhandlers = {{'t': print}}")
    };
    set_module(&project, "t.py", &module(&format!("model_json_schema = classmethod(lambda _: {})", city())));
    project.run("");
    assert_eq!(schema_sent_to_the_model(&project), city());
    set_module(&project, "t.py", &module("city: str"));
    project.call("run").exits(2).complains("`pydantic.TypeAdapter(Trip)`");
}

#[test]
fn a_recording_that_holds_a_librarys_internals_still_replays() {
    // Written as plain data, the internals are sent and recorded as the release sent and recorded them.
    let project = with_schema("{ _def: { typeName: 'ZodObject' } }");
    project.run("--record");
    let module = project.read("t.mjs");
    for schema in ["new OldZod()", "new Standard(city)"] {
        project.write("t.mjs", module.replace("{ _def: { typeName: 'ZodObject' } }", schema));
        assert_eq!(statuses(&project.run("--replay")), ["pass"]);
    }
    project.write("t.mjs", module.replace("name: 't',", "name: 't', description: 'New.',"));
    project.call("run --replay").complains("no recorded reply fits");
}

#[test]
fn a_changed_json_schema_does_not_replay_although_a_property_is_named_like_internals() {
    let project = with_schema("{ type: 'object', properties: { def: { type: 'string' } } }");
    project.run("--record");
    project.write("t.mjs", project.read("t.mjs").replace("def: { type: 'string' }", "def: { type: 'number' }"));
    project.call("run --replay").complains("no recorded reply fits");
}
