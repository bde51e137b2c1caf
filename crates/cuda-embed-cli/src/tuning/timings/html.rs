//! The page of `timings --html`. It has no script and loads nothing.

use std::collections::BTreeMap;

use cuda_embed_manifest::StepTiming;

use super::{NOTE_HEADINGS, Report, STEP_HEADINGS, outcome, seconds, step_cells, subject, targets};
use crate::output::escape;

const HEAD: &str = r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>CUDA build timings</title>
<style>
:root { color-scheme: light dark; }
body { font: 14px system-ui, sans-serif; margin: 2em; }
table { border-collapse: collapse; margin: 1.5em 0; }
th, td { padding: 2px 10px; text-align: left; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.timeline { position: relative; overflow: hidden; margin: 1em 0; padding: 22px 0 4px; border: 1px solid #8884; }
.tick { position: absolute; top: 0; bottom: 0; padding: 2px 4px; border-left: 1px solid #8884; color: #888; white-space: nowrap; }
.row { position: relative; height: 20px; }
.bar { position: absolute; height: 18px; min-width: 2px; border-radius: 3px; }
.label { position: absolute; padding: 0 6px; line-height: 18px; font-size: 12px; white-space: nowrap; }
.key { padding: 2px 8px; border-radius: 3px; }
</style>
"#;

const COLOURS: [&str; 8] =
    ["#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2", "#c9bc28", "#999999"];

pub fn page(reports: &[Report]) -> String {
    let mut page = HEAD.to_owned();
    for report in reports {
        page +=
            &format!("<h1>{}</h1>\n<p>{}</p>\n", text(&report.package), text(&report.summary()));
        page += &timeline(report);
        for breakdown in report.breakdowns() {
            page += &table(breakdown.headings, breakdown.rows);
        }
        if !report.notes.is_empty() {
            page += &table(NOTE_HEADINGS, report.note_rows());
        }
        let steps = table(STEP_HEADINGS, report.steps.iter().map(step_cells).collect());
        page += &format!("<details><summary>Every step</summary>\n{steps}</details>\n");
    }
    page
}

/// Text that is safe between tags and inside an attribute's double quotes.
fn text(raw: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities.iter().fold(escape(raw).into_owned(), |text, (c, entity)| text.replace(*c, entity))
}

/// A row for each step that ran, as in Cargo's own page.
fn timeline(report: &Report) -> String {
    let ran: Vec<&StepTiming> = report.steps.iter().filter(|step| step.why.is_some()).collect();
    if ran.is_empty() {
        return String::new();
    }
    let mut colours = BTreeMap::new();
    let mut html = String::from("<p>");
    for step in &ran {
        let colour = COLOURS[colours.len() % COLOURS.len()];
        colours.entry(&step.step).or_insert_with(|| {
            html += &format!(
                r#"<span class="key" style="background:{colour}99">{}</span> "#,
                text(&step.step)
            );
            colour
        });
    }
    html += "</p>\n<div class=\"timeline\">\n";
    let total = report.wall_ms.max(1);
    let percent = |ms: u64| ms as f64 * 100.0 / total as f64;
    let mut round_gaps = (1..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let gap = round_gaps.find(|gap| total / gap < 12).unwrap_or(total);
    // The label of a tick near the right edge would be cut off.
    for ms in (0..=total / gap).map(|tick| tick * gap).filter(|ms| percent(*ms) < 94.0) {
        html += &format!(
            "<div class=\"tick\" style=\"left:{:.2}%\">{}</div>\n",
            percent(ms),
            seconds(ms)
        );
    }
    for step in ran {
        let (left, width) = (percent(step.start_ms), percent(step.wall_ms));
        let label =
            format!("{} {} {}: {}", subject(step), targets(step), step.step, seconds(step.wall_ms));
        // A label grows towards the side that has more room.
        let anchor = match left < 60.0 {
            true => format!("left:{left:.2}%"),
            false => format!("right:{:.2}%", 100.0 - left),
        };
        html += &format!(
            "<div class=\"row\" title=\"{}\"><div class=\"bar\" style=\"left:{left:.2}%;width:{width:.2}%;\
             background:{}99\"></div><div class=\"label\" style=\"{anchor}\">{}</div></div>\n",
            text(&outcome(step)),
            colours[&step.step],
            text(&label),
        );
    }
    html + "</div>\n"
}

fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let row = |tag: &str, cells: [&str; N]| {
        let cell = |(cell, heading): (&str, &str)| {
            let class = if heading.starts_with('>') { " class=\"number\"" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", text(cell))
        };
        format!("<tr>{}</tr>\n", String::from_iter(cells.into_iter().zip(headings).map(cell)))
    };
    let head = row("th", headings.map(|heading| heading.trim_start_matches('>')));
    let body = rows.iter().map(|cells| row("td", cells.each_ref().map(String::as_str)));
    format!("<table>\n{head}{}</table>\n", String::from_iter(body))
}
