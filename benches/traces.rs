//! How many events a second `trace serve` stores, from one client that waits for each acknowledgement.

#[expect(unused, reason = "the tests use the rest")]
#[allow(clippy::unwrap_used, reason = "a failed step should end the benchmark")]
#[path = "../tests/it/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::{Value, json};

const TRACES: usize = 5000;

/// Ten events, from the start to the seal.
fn trace(id: &str) -> Vec<Value> {
    let event = |kind: &str, payload: Value| json!({"trace_id": id, "type": kind, "payload": payload});
    let subject = json!({"agent_id": "a", "workflow_id": "w", "entity_type": "claim", "entity_id": id});
    let steps = (0..8).map(|at| {
        event("deliberation.step", json!({"id": format!("s{at}"), "title": "A reason", "text": "word ".repeat(40)}))
    });
    [event("trace.started", subject)]
        .into_iter()
        .chain(steps)
        .chain([event("decision.sealed", json!({"action": "approve"}))])
        .collect()
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for traces_a_batch in [1, 10] {
        let project = support::Project::empty();
        let (server, traces) =
            (project.serve("trace serve"), (0..TRACES).map(|id| trace(&id.to_string())).collect::<Vec<_>>());
        let began = Instant::now();
        for batch in traces.chunks(traces_a_batch) {
            server.ok("POST /api/traces/events", json!({"events": batch.concat()})).await;
        }
        let rate = (TRACES * 10) as f64 / began.elapsed().as_secs_f64();
        assert_eq!(server.get("/api/traces/stats").await["warnings"], TRACES);
        println!("batches of {:>3}: {rate:>7.0} events a second", traces_a_batch * 10);
    }
}
