//! zymtrace's table of events, through ClickHouse's HTTP interface. ClickHouse holds every GET to be read-only.

use super::http::{Client, Request};
use super::{Answer, Bounds, NODE_SEEN_WITHIN_SECONDS, Question, Sought};
use crate::profiler::query::Subject;
use crate::record::query::AskError;

const DATABASE: &str = "zymtrace_profiling";
/// The columns that zymtrace's published scripts use.
const PUBLISHED_COLUMNS: [&str; 3] = ["timestamp", "host", "event_kind"];
/// No column for a process's name is published, so it is taken from those whose names say so.
const NAME_COLUMNS: [&str; 9] = [
    "comm",
    "exe",
    "main_exe",
    "exe_name",
    "executable",
    "executable_name",
    "process",
    "process_name",
    "thread_name",
];
/// ClickHouse's codes for an unknown user, a wrong or a missing password, a denied address and denied access.
const REFUSALS: [u32; 7] = [192, 193, 194, 195, 291, 497, 516];
/// Its code for a user who may not change a setting.
const READ_ONLY: u32 = 164;

/// A question to zymtrace's ClickHouse.
pub struct Zymtrace {
    client: Client,
    database: String,
    layout: Option<Layout>,
    /// A user with `readonly = 1` may not, and is then bound by the server's own limits.
    may_set_limits: bool,
}

#[derive(Clone)]
struct Layout {
    name_columns: Vec<&'static str>,
    /// A row is one event, unless the table says how many it stands for.
    has_count: bool,
}

impl Zymtrace {
    pub fn new(client: Client, database: Option<String>) -> Self {
        Self { client, database: database.unwrap_or(DATABASE.into()), layout: None, may_set_limits: true }
    }

    fn select(&mut self, sql: &str, bounds: Bounds) -> Result<String, AskError> {
        let mut parameters = vec![("query", format!("{sql} FORMAT TabSeparated"))];
        if self.may_set_limits {
            parameters.push(("max_execution_time", bounds.timeout.as_secs().max(1).to_string()));
            parameters.push(("max_threads", "2".into()));
        }
        let reply = self.client.send(Request { path: "/".into(), parameters, body: None }, bounds)?;
        let code = reply.complaint.split_once("Code: ").and_then(|(_, rest)| {
            rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok()
        });
        match code {
            Some(READ_ONLY) if self.may_set_limits => {
                self.may_set_limits = false;
                self.select(sql, bounds)
            }
            Some(code) if REFUSALS.contains(&code) => Err(AskError::Refused(reply.complaint)),
            _ => Ok(String::from_utf8_lossy(&reply.into_answer()?).into_owned()),
        }
    }

    fn layout(&mut self, bounds: Bounds) -> Result<Layout, AskError> {
        if let Some(layout) = &self.layout {
            return Ok(layout.clone());
        }
        let database = literal(&self.database);
        let sql = format!(
            "SELECT name, type FROM system.columns WHERE database = {database} AND table = 'events' LIMIT 1000"
        );
        let listing = self.select(&sql, bounds)?;
        let Some(columns) = listing.lines().map(|line| line.split_once('\t')).collect::<Option<Vec<_>>>()
        else {
            return Err(AskError::Unreadable(format!(
                "it is not ClickHouse's: {}",
                self.client.quote(&listing)
            )));
        };
        let layout = layout_of(&columns).map_err(|lack| {
            let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
            let has = if names.is_empty() { "none that this user can see".into() } else { names.join(", ") };
            let has = self.client.quote(has);
            AskError::UnknownLayout(format!("{}.events lacks {lack}; its columns are {has}", self.database))
        })?;
        Ok(self.layout.insert(layout).clone())
    }

    /// Every query of the table has both bounds in time, since one without them overloads the server.
    fn count(
        &mut self,
        what: &str,
        start: u64,
        end: u64,
        conditions: &[String],
        bounds: Bounds,
    ) -> Result<u64, AskError> {
        let sql = format!(
            "SELECT {what} FROM `{}`.events WHERE timestamp >= toDateTime({start}) AND timestamp <= toDateTime({end}) AND {}",
            self.database,
            conditions.join(" AND ")
        );
        match self.select(&sql, bounds)?.trim() {
            // A sum over no rows is null in a column that may be null.
            "\\N" => Ok(0),
            number => number
                .parse()
                .map_err(|_| AskError::Unreadable(format!("it is no count: {}", self.client.quote(number)))),
        }
    }
}

impl Question for Zymtrace {
    fn ask(&mut self, sought: &Sought, bounds: Bounds) -> Result<Answer, AskError> {
        let layout = self.layout(bounds)?;
        let kind = match sought.subject {
            Subject::Samples => "on_cpu",
            Subject::Kernels => "cuda",
        };
        let mut conditions =
            vec![format!("toString(event_kind) = {}", literal(kind)), has_name(&layout, &sought.names)];
        if sought.has_common_names() {
            conditions.push(is_from(&sought.node));
        }
        let what = if layout.has_count { "sum(`count`)" } else { "count()" };
        Ok(Answer::Total(self.count(what, sought.values.start, sought.values.end, &conditions, bounds)?))
    }

    fn knows_node(&mut self, sought: &Sought, bounds: Bounds) -> Option<bool> {
        let start = sought.values.start.saturating_sub(NODE_SEEN_WITHIN_SECONDS);
        Some(self.count("count()", start, sought.values.end, &[is_from(&sought.node)], bounds).ok()? > 0)
    }
}

/// What the table lacks of all that a query needs.
#[derive(Debug, thiserror::Error)]
enum Lack {
    #[error("the column {0}")]
    Column(&'static str),
    #[error("a timestamp that is a DateTime")]
    Timestamp,
    #[error("a column of text for the process's name, such as comm")]
    ProcessName,
}

/// Each column is given as its name and its type.
fn layout_of(columns: &[(&str, &str)]) -> Result<Layout, Lack> {
    let has =
        |name: &str, kind: &str| columns.iter().any(|column| column.0 == name && column.1.contains(kind));
    if let Some(missing) = PUBLISHED_COLUMNS.into_iter().find(|name| !has(name, "")) {
        return Err(Lack::Column(missing));
    }
    if !has("timestamp", "DateTime") {
        return Err(Lack::Timestamp);
    }
    let name_columns: Vec<_> = NAME_COLUMNS.into_iter().filter(|name| has(name, "String")).collect();
    if name_columns.is_empty() {
        return Err(Lack::ProcessName);
    }
    Ok(Layout { name_columns, has_count: has("count", "Int") })
}

/// A column may hold a path, and the kernel keeps 15 bytes of a name.
fn has_name(layout: &Layout, names: &[String]) -> String {
    let names = names.iter().map(|name| literal(name)).collect::<Vec<_>>().join(", ");
    let tests = layout.name_columns.iter().map(|column| {
        format!("substring(splitByChar('/', ifNull(toString(`{column}`), ''))[-1], 1, 15) IN ({names})")
    });
    format!("({})", tests.collect::<Vec<_>>().join(" OR "))
}

/// Either side may have the node's name with its domain.
fn is_from(node: &str) -> String {
    let node = literal(&node.to_lowercase());
    let host = "lower(ifNull(toString(host), ''))";
    format!(
        "({host} = {node} OR splitByChar('.', {host})[1] = {node} OR {host} = splitByChar('.', {node})[1])"
    )
}

/// Old servers have no bound parameters. So every byte that is not plain is written as an escape.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"_-.".contains(&byte) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("\\x{byte:02X}");
        }
    }
    format!("'{escaped}'")
}
