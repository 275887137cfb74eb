//! One case in full: each sample's conversation, and its verdict.

use std::collections::BTreeSet;

use super::run::outcome_label;
use super::style::{BAD, FAINT, NOTE, STRONG, UNSURE, paint};
use super::{Screen, findings, units};
use crate::json;
use crate::model::Role;
use crate::report::{AppRecord, Head, Judged, Outcome, Sample, StoredMessage};
use crate::run::past_runs::PastCase;
use crate::text::count;

pub(crate) fn print(screen: &mut Screen, PastCase { head, id, case }: &PastCase) {
    let head = &with_model_versions(head, &case.samples);
    screen.line(format!("{}   {}", paint(STRONG, screen.text(id)), screen.text(&units::subject(head))));
    screen.line(paint(FAINT, screen.text(&format!("run of {}{}", head.started_at, units::replay_note(head)))));
    let instructions = head.settings.as_ref().and_then(|settings| settings.trace?.instructions(&[]));
    let before = if instructions.is_some() { "[the instructions that `trace` adds]\n\n" } else { "" };
    let prompt = head.prompt.text.as_ref().map(|text| format!("{before}{text}"));
    for (index, sample) in case.samples.iter().enumerate() {
        if case.samples.len() > 1 {
            screen.line(format!("\n{}", paint(STRONG, format!("sample {} of {}", index + 1, case.samples.len()))));
        }
        // Samples mostly open in the same way.
        let is_same = |(said, first): &(&StoredMessage, &StoredMessage)| {
            index > 0
                && matches!(said.role, Role::System | Role::User)
                && (said.role, &said.content) == (first.role, &first.content)
        };
        let shared = sample.messages.iter().zip(&case.samples[0].messages).take_while(is_same).count();
        match &sample.app {
            Some(app) => app_sample(screen, app, &sample.messages),
            None => sample.messages[shared..].iter().for_each(|said| message(screen, said, prompt.as_deref())),
        }
        if let Some(trace) = &sample.trace {
            super::trace::Tree::new(trace, screen.shield()).print(screen);
        }
        verdict(screen, sample);
    }
    if case.samples.iter().all(|sample| sample.outcome != Outcome::Unreviewed) {
        screen.line(format!("\n{}", paint(NOTE, "expected")));
        screen.block("  ", &json::to_text(&case.expected));
    }
}

/// A journal's head is from before the first reply, and only the replies name an app's model.
fn with_model_versions(head: &Head, samples: &[Sample]) -> Head {
    let mut head = head.clone();
    if head.model.is_empty() && head.model_versions.is_empty() {
        let versions: BTreeSet<_> = samples.iter().filter_map(|sample| sample.model_version.clone()).collect();
        head.model_versions = versions.into_iter().collect();
    }
    head
}

fn app_sample(screen: &mut Screen, app: &AppRecord, messages: &[StoredMessage]) {
    let part = |screen: &mut Screen, name: &str, text: &str| {
        screen.line(format!("\n{}", paint(NOTE, name)));
        screen.block("  ", text);
    };
    part(screen, "input", &app.input);
    let mut calls = 0;
    for said in messages {
        if let Some(call) = &said.call {
            calls += 1;
            screen.line(format!(
                "\n{}   {}",
                paint(STRONG, format!("call {calls}")),
                paint(FAINT, screen.short(&units::call(call)))
            ));
        }
        match &said.tool {
            // The app runs its tools itself, so only their results are known.
            Some(tool) => {
                screen.line(format!("\n{} {}", paint(NOTE, "result of"), screen.text(&tool.name)));
                screen.block("  ", &json::to_text(&tool.result));
            }
            None => message(screen, said, None),
        }
    }
    if !app.logs.trim().is_empty() {
        part(screen, "the app printed", &app.logs);
    }
    if let Some(response) = &app.response {
        part(screen, "response", &json::to_text(response));
    }
    if let Some(text) = &app.text {
        part(screen, "output", text);
    }
}

fn message(screen: &mut Screen, said: &StoredMessage, prompt: Option<&str>) {
    screen.line("");
    let note = said.note.as_ref().map(|note| paint(FAINT, format!("   ({})", screen.short(note)))).unwrap_or_default();
    if let Some(tool) = &said.tool {
        let call = screen.text(&format!("{}({})", tool.name, tool.args));
        screen.line(format!(
            "{} {call}   {}{note}",
            paint(NOTE, "tool"),
            paint(FAINT, units::duration(tool.latency_ms))
        ));
        screen.block(&paint(FAINT, "  log| "), &tool.logs);
        match &tool.error_code {
            Some(code) => {
                screen.line(format!("  {}", paint(BAD, screen.text(code))));
                screen.block("  ", tool.error_message.as_deref().unwrap_or_default());
            }
            None => screen.block("  ", &json::to_text(&tool.result)),
        }
        return;
    }
    screen.line(format!("{}{note}", paint(NOTE, said.role.name())));
    screen.block("  ", said.content.as_deref().or(prompt).unwrap_or_default());
    for name in &said.attachments {
        screen.line(format!("  attaches {}", screen.text(name)));
    }
    for call in &said.tool_calls {
        screen.line(format!("  calls {}", screen.text(&format!("{}({})", call.name, call.arguments))));
    }
}

fn verdict(screen: &mut Screen, sample: &Sample) {
    for judged @ Judged { rubric, reason, .. } in &sample.verdicts {
        screen.line(format!("\n{} {}", paint(NOTE, "judge"), paint(FAINT, screen.short(rubric))));
        screen.block("  ", &format!("{}: {reason}", judged.word()));
    }
    let measures = units::measures(sample);
    if !measures.is_empty() {
        screen.line(format!("\n{}", paint(NOTE, "measured")));
        screen.block("  ", &measures.join("\n"));
    }
    if !sample.grading.is_empty() {
        let calls = count(sample.grading.calls as usize, "call");
        screen.line(paint(FAINT, format!("\ngrading took {calls}, {}", units::cost(sample.grading.cost_usd))));
    }
    let (usage, time) = (sample.usage, units::duration(sample.latency_ms));
    let effort = format!(
        "{} tokens in, {} out   {}   {time}",
        units::thousands(usage.input_tokens),
        units::thousands(usage.output_tokens),
        units::cost(sample.cost_usd)
    );
    screen.line(format!("\n{}   {}", outcome_label(sample.outcome), paint(FAINT, effort)));
    sample
        .warnings
        .iter()
        .for_each(|warning| screen.line(format!("    {} {}", paint(UNSURE, "warning:"), screen.short(warning))));
    findings::print(screen, &findings::lines(screen.shield(), &sample.findings));
}
