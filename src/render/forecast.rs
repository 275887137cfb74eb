//! What a dry run says.

use super::style::{STRONG, UNSURE, paint};
use super::{Screen, units};
use crate::model::add_dollars;
use crate::report::Side;
use crate::run::Forecast;
use crate::text::count;

pub(crate) fn print(screen: &mut Screen, forecasts: &[Forecast]) {
    for forecast in forecasts {
        let Forecast { suite_id, subject, provider, model, .. } = forecast;
        let side = if forecast.side == Side::Baseline { "   the base" } else { "" };
        let model = if model.is_empty() { "its own model".to_owned() } else { format!("{provider}/{model}") };
        screen.line(paint(STRONG, screen.text(&format!("{suite_id}   {subject}   {model}{side}"))));
        let turns = if forecast.may_take_more_turns { ", and one more for each further turn" } else { "" };
        screen.line(format!(
            "  {}: {}{turns}",
            count(forecast.cases, "case"),
            count(forecast.samples as usize, "call")
        ));
        if forecast.is_app {
            screen.line("  only a run can tell the calls and tokens of an app, which was not started");
        } else {
            let tokens = units::thousands(forecast.input_tokens);
            let batched = if forecast.is_batched { " in batches, at half price" } else { "" };
            screen.line(format!("  about {tokens} input tokens, {}{batched}", units::cost(forecast.input_cost_usd)));
        }
        let others = [
            (forecast.resumed_samples, "taken from the run that is resumed"),
            (forecast.embedded_samples, "to the embedding model, at most"),
        ];
        for (samples, words) in others.into_iter().filter(|(samples, _)| *samples > 0) {
            screen.line(format!("  {} {words}", count(samples as usize, "sample")));
        }
        if forecast.judge_calls > 0 {
            screen.line(format!("  {} to the judge, at most", count(forecast.judge_calls as usize, "call")));
        }
        forecast
            .needs
            .iter()
            .for_each(|needs| screen.line(format!("  {}", paint(UNSURE, screen.text(&format!("to run it, {needs}"))))));
    }
    let calls = count(forecasts.iter().map(|forecast| forecast.samples as usize).sum(), "call");
    let calls = match forecasts.iter().map(|forecast| forecast.judge_calls).sum() {
        0_u64 => calls,
        to_the_judge => format!("{calls} and up to {to_the_judge} to the judge"),
    };
    let costs = forecasts.iter().flat_map(|forecast| [forecast.input_cost_usd, forecast.judge_input_cost_usd]);
    let cost = costs.fold(Some(0.0), add_dollars);
    let cost = cost
        .map_or("at an unknown cost".to_owned(), |cost| format!("for about {} and the output", units::dollars(cost)));
    let cached =
        if forecasts.iter().any(|forecast| forecast.may_be_cached) { ", less what the cache holds" } else { "" };
    screen.line(format!("\nNothing was asked. It would start with {calls}, {cost}{cached}."));
}
