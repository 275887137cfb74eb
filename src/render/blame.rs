//! What made cases fail: each cause as a diff, with the samples that confirm it.

use super::findings::{self, Line, Tone};
use super::style::{FAINT, STRONG, paint};
use super::{Screen, Shield, units};
use crate::check::ScoreBar;
use crate::explain::blame::Blame;
use crate::review::{BlamedCase, BlamedCause, Hunk, WholeFile};
use crate::text::{clip, count};

pub(super) fn lines(blamed: &BlamedCase, shield: Shield) -> Vec<Line> {
    let plain = |value: String| Line { lead: String::new(), value, tone: Tone::Plain };
    let mut lines: Vec<_> =
        blamed.not_sure.iter().map(|why| plain(format!("not sure of the cause: {}", shield.text(why)))).collect();
    if let Some(ScoreBar { name, bar }) = &blamed.score {
        let (name, bar) = (shield.short(name), (bar * 1e4).round() / 1e4);
        lines.insert(
            0,
            plain(format!("a sample passes here if `{name}` is no worse than {bar}, halfway from old to new")),
        );
    }
    for (index, BlamedCause { hunks, settings, with, without }) in blamed.causes.iter().enumerate() {
        let (lead, it) = match (index, hunks.len() + settings.len()) {
            (0, 1) => ("caused by this".to_owned(), "it"),
            (_, 1) => ("and also by this".to_owned(), "it"),
            (0, several) => (format!("caused by these {several} together"), "them"),
            (_, several) => (format!("and also by these {several} together"), "them"),
        };
        lines.push(plain(format!("{lead}: old with {it} passes {with}, new without {it} {without}")));
        let of_settings =
            settings.iter().map(|setting| (shield.short(&setting.what), &setting.removed, &setting.added));
        for (place, removed, added) in
            of_settings.chain(hunks.iter().map(|hunk| (place_of(hunk, shield), &hunk.removed, &hunk.added)))
        {
            lines.push(plain(format!("  {place}")));
            let signed = match removed == added {
                true => vec![("moved here: ", added, Tone::Plain)],
                false => vec![("- ", removed, Tone::Got), ("+ ", added, Tone::Wanted)],
            };
            lines.extend(signed.into_iter().filter(|(_, text, _)| !text.is_empty()).map(|(sign, text, tone)| Line {
                lead: "    ".to_owned(),
                value: format!("{sign}{}", clip(&shield.text(text), 1000)),
                tone,
            }));
        }
    }
    lines
}

fn place_of(hunk: &Hunk, shield: Shield) -> String {
    let file = shield.path(&hunk.file);
    match hunk.whole_file {
        None => format!("{file}:{}", hunk.line),
        Some(WholeFile::Added) => format!("{file} (added)"),
        Some(WholeFile::Deleted) => format!("{file} (deleted)"),
        Some(WholeFile::Changed) => format!("{file} (changed)"),
    }
}

pub(crate) fn print(screen: &mut Screen, blame: &Blame) {
    let versions = screen.short(&format!("{} -> {}", blame.from, blame.to));
    screen.line(format!(
        "{}   {versions}   {}\n",
        paint(STRONG, screen.short(&blame.suite_id)),
        count(blame.suspects, "change")
    ));
    for case in &blame.cases {
        screen.line(format!("  {}", paint(STRONG, screen.short(&case.case_id))));
        findings::print(screen, &lines(case, screen.shield()));
        screen.line("");
    }
    let replay = blame.replayed_from.as_ref().map(|model| units::replayed_from(&screen.short(model)));
    screen.line(paint(FAINT, units::effort(blame.spent) + &replay.unwrap_or_default()));
    if let Some(path) = &blame.recording {
        screen.line(format!("recording: {}", screen.path(path)));
    }
}
