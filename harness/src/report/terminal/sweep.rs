//! The screen of `selftest sweep`: a table for each series, the resources, and the sentence.

use anstyle::Style;

use super::page::{BOLD, Page, colour, shortened};
use crate::report::Report;
use crate::report::check::Status;
use crate::report::sweep::{Fit, Outcome, Point, Series, Sweep};
use crate::text::printable;

pub fn sections(page: &Page, report: &Report) -> Vec<Vec<String>> {
    let mut sections = vec![page.heading(report)];
    let Some(sweep) = &report.sweep else { return sections };
    sections.extend(sweep.series.iter().enumerate().map(|(index, it)| series(page, sweep, index, it)));
    sections.push(page.advice(&report.checks));
    if let Some(recommendation) = sweep.best_recommendation() {
        sections.push(recommendation.kubernetes.lines().map(printable).collect());
        // It is on one line, to be copied.
        sections.push(vec![format!("{BOLD}{}{BOLD:#}", printable(&recommendation.sentence))]);
    }
    // It is longer than a screen anyway, so it keeps its gaps.
    sections.retain(|lines| !lines.is_empty());
    vec![sections.join(&String::new())]
}

fn series(page: &Page, sweep: &Sweep, index: usize, series: &Series) -> Vec<String> {
    if sweep.points_of(index).next().is_none() {
        return Vec::new();
    }
    let cells = |[asked, reached, cpu, memory]: [String; 4]| {
        format!("{asked:>10} {reached:>10} {cpu:>11} {memory:>10}  ")
    };
    let titles = cells(["Kernels/s", "Reached", "CPU/kernel", "Memory"].map(Into::into));
    let row = |point: &Point| {
        let style = colour(match point.outcome {
            Outcome::Holds => Status::Pass,
            Outcome::Fails => Status::Fail,
            Outcome::Growing | Outcome::Inconclusive => Status::Warn,
        });
        let word = point.outcome.word();
        let cause = point.cause().map(|cause| format!(" {cause}")).unwrap_or_default();
        let cause = shortened(&cause, page.width.saturating_sub(titles.len() + word.len()));
        format!("{}{style}{word}{style:#}{cause}", cells(point.cells()))
    };
    let mut lines = vec![format!("{BOLD}With {}{BOLD:#}", series.name), format!("{titles}Outcome")];
    lines.extend(sweep.points_of(index).map(row));
    let own = series.recommendation.as_ref().filter(|_| sweep.series.len() > 1);
    let remarks = [
        own.map(|own| own.sentence.clone()),
        // With one series and no rate that holds, the advice says it.
        Some(series.beyond.clone()).filter(|_| sweep.series.len() > 1 || series.recommendation.is_some()),
        sweep.fit_of(index).map(Fit::in_words),
    ];
    lines.extend(remarks.iter().flatten().flat_map(|remark| page.labelled("", Style::new(), 0, remark)));
    lines
}
