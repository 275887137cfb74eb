//! A small Python app that asks the scripted provider, in each of the three forms.

use serde_json::{Value, json};

use super::{KEY, Project, Provider};

pub const FORMS: [&str; 3] = ["function", "command", "server"];

const CLIENT: &str = r#"
import json, os, urllib.request

def post(route, body, base="OPENAI_BASE_URL"):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    return urllib.request.urlopen(urllib.request.Request(os.environ[base] + route, json.dumps(body).encode(), headers))

def chat(messages, model="m"):
    return json.load(post("/chat/completions", {"model": model, "messages": messages}))["choices"][0]["message"]

def opening(system, case):
    return [{"role": "system", "content": system}, {"role": "user", "content": json.dumps(case)}]

def ask(system, case, model="m"):
    return chat(opening(system, case), model)["content"]
"#;

const SERVER: &str = r#"
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
from app import answer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        case = json.loads(self.rfile.read(int(self.headers["content-length"])))["case"]
        body = json.dumps({"reply": answer(case), "sources": ["faq"]}).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"#;

fn keys_of(form: &str) -> Value {
    match form {
        "function" => json!({"module": "app.py"}),
        "command" => {
            json!({"command": "python3", "args": ["-c", "import json, sys, app; print(app.answer(json.load(sys.stdin)))"]})
        }
        _ => json!({
            "start": ["python3", "server.py"], "url": "http://127.0.0.1:${port}/chat",
            "body": {"case": "${input}"}, "outputPath": "reply",
        }),
    }
}

impl Project {
    /// One suite, `s`, whose app sends the text in `rules.py` and then the case.
    pub fn of_app(form: &str, cases: &[Value]) -> Self {
        Self::of_app_at(Provider::scripted(), form, cases)
    }

    pub fn of_app_at(provider: Provider, form: &str, cases: &[Value]) -> Self {
        let project = Self::at(provider, cases);
        project.remove("prompts/p/v1.0.0.md");
        project.set("/suites/0", json!({"id": "s", "app": keys_of(form), "datasetPath": "evals/cases.jsonl"}));
        project.set("/providers/local/apiKeyEnv", json!("LOCAL_KEY"));
        project.write(".env", format!("LOCAL_KEY={KEY}\n"));
        project.write(".gitignore", "out.json\npromptmanager-reports\n");
        project.write("llm.py", CLIENT);
        project.write("server.py", SERVER);
        project.write("rules.py", "RULES = 'Name the fare.'\n");
        project.set_app("", "return ask(RULES, case)");
        project
    }

    /// Makes `body` the body of the app's function, after `preamble`.
    pub fn set_app(&self, preamble: &str, body: &str) {
        let body = body.replace('\n', "\n    ");
        let imports = "import json, os, subprocess, sys, time\nfrom llm import *\nfrom rules import RULES";
        self.write("app.py", format!("{imports}\n{preamble}\n\ndef answer(case):\n    {body}\n"));
    }

    /// Breaks the cases that are [`breaking`](super::breaking).
    pub fn edit_rules(&self) {
        self.write("rules.py", "RULES = 'Name the EDIT.'\n");
    }
}
