//! What a stored report says of this node now, in the one line that a health check takes.

use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use crate::report::Verdict;
use crate::stored::node_list::same_host;
use crate::stored::{self, Run, Unreadable};
use crate::text::printable;

/// node-problem-detector keeps 80 bytes, and one is the newline.
const LONGEST: usize = 79;
/// A nightly run may start an hour late.
const MAX_AGE: Duration = Duration::from_secs(25 * 3600);
/// A clock may be set back a little after a run.
const CLOCK_SLACK: Duration = Duration::from_secs(300);

pub fn answer(
    report: &Result<Run, Unreadable>,
    hostname: &str,
    now: SystemTime,
    max_age: Option<Duration>,
) -> (Verdict, String) {
    let known = match report {
        Ok(report) => known(report, hostname, now, max_age),
        Err(Unreadable::Io(error)) if error.kind() == ErrorKind::NotFound => {
            Err("no stored report; run selftest qualify --out DIR".into())
        }
        Err(why @ Unreadable::Newer(_)) => Err(why.to_string()),
        Err(why) => Err(format!("unreadable report: {why}")),
    };
    let (verdict, text) = known.unwrap_or_else(|why| (Verdict::Inconclusive, why));
    let word = match verdict {
        Verdict::Pass => "pass",
        Verdict::Fail => "fail",
        Verdict::Inconclusive => "unknown",
    };
    let simulated = if report.as_ref().is_ok_and(|report| report.simulated) { " (simulated)" } else { "" };
    let mut line = printable(&format!("{word}{simulated}: {text}"));
    while line.len() > LONGEST {
        line.pop();
    }
    (verdict, line)
}

fn known(
    report: &Run,
    hostname: &str,
    now: SystemTime,
    max_age: Option<Duration>,
) -> Result<(Verdict, String), String> {
    if !same_host(&report.node.hostname, hostname) {
        return Err(format!("the report is another host's: {}", report.node.hostname));
    }
    if report.is("inspect") || report.is("controls") {
        return Err("the report does not judge a node; run selftest qualify".into());
    }
    let valid_for = report.policy().and_then(|policy| policy.valid_for_seconds).map(Duration::from_secs);
    let max_age = max_age.unwrap_or_else(|| valid_for.unwrap_or(MAX_AGE).min(MAX_AGE));
    let age = match now.duration_since(report.started_at.ok_or("the report has no time")?) {
        Ok(age) if age > max_age => {
            return Err(format!("stale: the report is {} old, over {}", rounded(age), rounded(max_age)));
        }
        Err(ahead) if ahead.duration() > CLOCK_SLACK => {
            return Err(format!("the report is from {} in the future", rounded(ahead.duration())));
        }
        age => rounded(age.unwrap_or_default()),
    };
    if !report.counts_as_real() {
        return Err("a simulated result qualifies nothing".into());
    }
    let reason = report
        .decisive()
        .map_or("no cause given".into(), |check| format!("{} at {}", check.cause(), check.id));
    match report.verdict {
        stored::Verdict::Pass => Ok((
            Verdict::Pass,
            format!("{} passed {age} ago", report.command.as_deref().unwrap_or("selftest")),
        )),
        stored::Verdict::Fail => Ok((Verdict::Fail, format!("{reason}, {age} ago"))),
        stored::Verdict::Inconclusive => Err(format!("inconclusive: {reason}")),
    }
}

fn rounded(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..259_200 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
