//! A provider that is busy, down, out of credit or talking nonsense.

use std::time::Duration;

use insta::assert_snapshot;
use promptmgr::engine::Llm;
use promptmgr::model::{self, Api, Model, ModelError, Request};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::support::apis::{event_stream, hear, model_at, refusal};
use crate::support::{KEY, Project, Provider, Reply, case, chat_reply, statuses};

fn answer() -> Reply {
    chat_reply(json!({"content": r#"{"fare":"FLEX"}"#}), "stop")
}

fn many(count: usize) -> Vec<Value> {
    (0..count).map(|index| case(&index.to_string(), json!({}))).collect()
}

#[test]
fn passing_faults_are_retried() {
    let faults = [
        Reply { headers: vec![("retry-after-ms", "1")], ..Reply::json(429, json!({})) },
        Reply::raw(200, "<html>a proxy's page</html>"),
        Reply::raw(200, r#"{"choices": [{"mess"#),
        Reply::json(200, json!({"error": {"code": 502, "message": "upstream"}})),
        Reply { delay: Duration::from_secs(600), ..answer() },
    ];
    for fault in faults {
        let project = Project::at(Provider::replying(vec![fault, answer()]), &many(1));
        project.set("/providers/local/maxRetries", json!(3));
        project.set("/providers/local/timeoutMs", json!(1500));
        assert_eq!(statuses(&project.run("")), ["pass"]);
    }
}

#[test]
fn a_refused_key_stops_the_run_and_is_never_echoed() {
    let refusal = Reply::json(401, json!({"error": {"message": format!("Incorrect key {KEY}")}}));
    let project = Project::at(Provider::replying(vec![refusal]), &many(50));
    project.set("/providers/local/maxRetries", json!(3));
    project.set("/providers/local/apiKeyEnv", json!("KEY"));
    assert_snapshot!(project.call_with("run --concurrency 2 --out out.json", |command| command.env("KEY", KEY)));
    assert_eq!((project.provider.calls(), project.has("out.json")), (2, false));
}

#[test]
fn a_spent_quota_keeps_what_was_paid_for() {
    let spent = Reply::json(429, json!({"error": {"code": "insufficient_quota", "message": "No credit"}}));
    let project = Project::at(Provider::replying(vec![answer(), answer(), spent]), &many(50));
    project.set("/providers/local/maxRetries", json!(3));
    assert_snapshot!(project.call("run --concurrency 1 --out out.json"));
    assert_eq!((project.provider.calls(), statuses(&project.json("out.json"))), (3, vec!["pass", "pass"]));
}

#[test]
fn a_run_without_any_answer_is_never_a_success() {
    for (status, code) in [(503, 3), (400, 2), (404, 2)] {
        for cases in [1, 100] {
            let project = Project::at(Provider::replying(vec![Reply::json(status, json!({}))]), &many(cases));
            project.write("out.json", "an earlier report");
            project.call("run --out out.json").exits(code);
            assert_eq!(project.read("out.json"), "an earlier report");
            assert!(project.provider.calls() <= 12);
        }
    }
}

#[test]
fn nonsense_from_a_model_spoils_one_case() {
    let calling = |name: &str, arguments: &str| {
        chat_reply(
            json!({"tool_calls": [{"id": "c", "function": {"name": name, "arguments": arguments}}]}),
            "tool_calls",
        )
    };
    let rows = [
        (
            Reply::raw(200, r#"{"choices": [{"finish_reason": "stop", "message": {"content": "\ud83d"}}]}"#),
            "broken Unicode",
        ),
        (calling("lookup", "{\"label\": "), "not a valid JSON object"),
        (calling("refund", "{}"), "TOOL_NOT_FOUND"),
        (chat_reply(json!({"content": "x".repeat(17 << 20)}), "stop"), "limit of 16 MiB"),
    ];
    for (nonsense, words) in rows {
        let project = Project::at(Provider::replying(vec![nonsense, answer()]), &many(2)).with_fare_tool();
        let report = project.run("--concurrency 1");
        assert_eq!(statuses(&report), ["error", "pass"]);
        assert!(report["cases"][0]["errors"][0].as_str().unwrap().contains(words), "{}", report["cases"][0]["errors"]);
    }
}

#[test]
fn a_spend_limit_stops_the_run_however_it_is_wrapped() {
    let limit = json!({"type": "error", "error": {"type": "invalid_request_error", "message": "You have reached your specified workspace API usage limits."}});
    let of_contract = json!({"error": {"type": "rate_limit_error", "message": "No more", "details": {"error_code": "contract_spend_limit_reached"}}});
    let per_day = json!({"error": {"code": 429, "message": "No more", "details": [{"violations": [{"quotaId": "RequestsPerDay"}]}]}});
    let passed_on =
        json!({"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": limit.to_string()}}});
    let rows = [
        (400, limit, "usage limits"),
        (429, of_contract, "No more"),
        (429, json!([per_day]), "HTTP 429: No more"),
        (400, passed_on.clone(), "Provider returned error: You have reached"),
        (200, passed_on, "usage limits"),
    ];
    for (status, body, words) in rows {
        let project = Project::at(Provider::replying(vec![answer(), Reply::json(status, body)]), &many(5));
        project.set("/providers/local/maxRetries", json!(3));
        project.call("run --concurrency 1").exits(2).complains("quota is spent").complains(words);
        assert_eq!(project.provider.calls(), 2);
    }
}

#[test]
fn a_spend_limit_in_a_parallel_step_is_not_passed_over() {
    let spent = refusal(400, "You have reached your specified API usage limits.");
    let project = Project::at(Provider::replying(vec![answer(), spent]), &many(1));
    let parallel = json!({"parallel": {"sources": [{"llm": {}, "repetitions": 2}]}});
    project.write("evals/flow.yaml", json!({"steps": [{"system": "${prompt}"}, {"user": "Hi"}, parallel]}).to_string());
    project.set("/suites/0/flowPath", json!("evals/flow.yaml"));
    project.call("run").exits(2).complains("quota is spent");
}

#[test]
fn a_turn_that_the_server_cannot_read_is_the_prompts_fault() {
    let rows = [
        (refusal(500, "Failed to parse tool call arguments as JSON: [json.exception.parse_error.101]"), "no-answer"),
        (Reply::json(500, json!({"error": "error parsing tool call: raw='{', err=unexpected end"})), "no-answer"),
        (Reply::json(400, json!({"error": {"code": "tool_use_failed", "message": "Failed to call"}})), "no-answer"),
        (refusal(500, "Out of memory"), "outage"),
    ];
    for (fault, kind) in rows {
        let project = Project::at(Provider::replying(vec![answer(), fault]), &many(2));
        project.call("run --concurrency 1 --out out.json");
        assert_eq!(project.json("out.json")["cases"][1]["samples"][0]["findings"][0]["kind"], kind);
    }
}

#[tokio::test]
async fn a_wrapped_error_is_read_in_a_stream_too() {
    let inner = json!({"error": {"message": "You have reached your specified API usage limits."}});
    let rows = [
        (json!([inner]), "quota is spent"),
        (json!({"error": {"code": 400, "message": "Upstream", "metadata": {"raw": inner}}}), "quota is spent"),
        (json!({"error": {"code": 500, "message": "Failed to parse tool call arguments"}}), "could not read"),
        (json!({"choices": [{"error": {"message": "Upstream went away"}}]}), "gave no reply"),
    ];
    for (event, words) in rows {
        let server = Provider::replying(vec![event_stream(&[event], "")]);
        let error = hear(Llm::new(model_at(Api::OpenAiChat, &server))).await.1.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

/// Self-signed, for 127.0.0.1, with the Ed25519 key whose every byte is 7.
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----
MIH/MIGyoAMCAQICFEGkmuJ95tCn+vXuONro6fUWh4SlMAUGAytlcDAPMQ0wCwYD
VQQDDAR0ZXN0MCAXDTI2MTIyNzExNDE1OFoYDzIxMjYxMjAzMTE0MTU4WjAPMQ0w
CwYDVQQDDAR0ZXN0MCowBQYDK2VwAyEA6kpsY+KcUgq+9VB7Ey7F+ZVHdq6+vnuS
Qh7qaRRG0iyjHjAcMAkGA1UdEwQCMAAwDwYDVR0RBAgwBocEfwAAATAFBgMrZXAD
QQCJNnMqtYo/4pirKP13YVY7wJO4v6UE/4VKR0PH+N2c4KfNBY3Nb1hTt0AfrTqr
D3EsGsqTKiG1e4LD3yCBvloF
-----END CERTIFICATE-----";

#[tokio::test]
async fn a_refused_certificate_is_no_outage() {
    let header_of_pkcs8 = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
    let key = PrivateKeyDer::Pkcs8([&header_of_pkcs8[..], &[7; 32]].concat().into());
    let chain = vec![CertificateDer::from_pem_slice(CERTIFICATE.as_bytes()).unwrap()];
    let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/v1", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let mut connection = rustls::ServerConnection::new(config.into()).unwrap();
        connection.complete_io(&mut listener.accept().unwrap().0).is_ok()
    });
    let error = model::Provider::new(Api::OpenAiChat, url, "m").complete(&Request::default()).await.unwrap_err();
    assert!(matches!(&error, ModelError::Setup(message) if message.contains("SSL_CERT_FILE")), "{error}");
    assert!(!server.join().unwrap());
}

#[test]
fn no_part_of_the_address_or_the_headers_is_echoed() {
    let secrets = ["q%2Fuery+secret", "q/uery secret", "s3cr3t", "tenant/91c2", r"tenant\/91c2", "crumb-5d1e77"];
    for status in [400, 401, 200] {
        let provider = Provider::new(move |request, earlier| {
            let headers: Vec<_> = request.headers.values().map(|value| value.to_str().unwrap()).collect();
            let words = format!("Bad {} ({}) {} {}", request.path, secrets[1], secrets[4], headers.join(" "));
            if earlier.is_empty() { answer() } else { refusal(status, &words) }
        });
        let project = Project::at(provider, &many(2));
        let url = format!("{}?code={}&api-version=2027-01-01", project.provider.url, secrets[0]);
        project.set("/providers/local/baseUrl", json!(url));
        let headers = json!({"x-pass": secrets[2], "x-route": secrets[3], "cookie": format!("a=1; b={}", secrets[5])});
        project.set("/providers/local/headers", headers);
        let output = project.call("run --concurrency 1 --record --out shown/out.json --html shown/out.html");
        let shown = [output.to_string(), project.everything_in("shown"), project.everything_in("evals")].concat();
        assert!(shown.contains("code=[KEY]&api-version=2027-01-01"), "{output}");
        for secret in secrets {
            assert!(!shown.contains(secret), "{status} shows {secret}");
        }
    }
}
