//! Shows that a step's cost does not grow with the history: ten times the steps take about ten times as long.

use std::time::Instant;

use promptmgr::BoxError;
use promptmgr::engine::{Agent, Loop};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // Each pass is two steps: it adds a variable of a new name, and a message that reads one.
    let pass = Agent::new()
        .transform(|session| session.with_var(format!("v{}", session.messages().len()), 1))
        .user("The first is ${v0}.");
    let mut before = None;
    for steps in [10_000, 100_000] {
        let agent = Agent::new().add(Loop::new(pass.clone()).max_iterations(steps / 2));
        let mut best = f64::INFINITY;
        for _ in 0..5 {
            let began = Instant::now();
            let session = agent.run().await?;
            best = best.min(began.elapsed().as_secs_f64());
            assert_eq!(session.messages().len() + session.vars().iter().count(), steps);
        }
        let ratio = before.replace(best).map(|before| format!("   {:.1} times as long", best / before));
        println!("{steps:>7} steps {:>8.1} ms{}", best * 1000.0, ratio.unwrap_or_default());
    }
    Ok(())
}
