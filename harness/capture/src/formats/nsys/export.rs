//! The SQLite export of Nsight Systems. Kernels and calls are read in one pass, with no sort.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::session::{self, setting};
use crate::database::{Database, RecordTime, START_OR_ZERO, major_version};
use crate::limits::{ENTRIES, TIMED_KERNELS};
use crate::timeline::{self, Time};
use crate::trace::add;
use crate::trace_builder::{FrameOrder, FrameRow, Named, OTHER_NAMES, SampleJoiner, TraceBuilder};
use crate::{Clock, Diagnostic, Error, Frame, Severity, Timeline, Trace};

const KNOWN_SCHEMA: u64 = 3;
const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
/// The second is the table's name in older releases.
const ABOUT_EXPORT: [&str; 2] = ["META_DATA_EXPORT", "EXPORT_META_DATA"];
/// A global id has a tid in its lowest 24 bits, and a pid in the next 24.
const ID_BITS: u32 = 24;
const ID_MASK: u32 = (1 << ID_BITS) - 1;

pub fn read_nsys(path: &Path) -> Result<Trace, Error> {
    let database = Database::open(path)?;
    if !is_export(&database) {
        return Err(Error::Malformed("a SQLite database, but not an export of nsys".into()));
    }
    let mut builder = TraceBuilder::default();
    builder.trace.version = version(&database)?;
    builder.trace.session = session::read(&database)?;
    let start = SessionStart { unix_ns: session::start_unix_ns(&database)? };
    let mut export = Export { database, start, builder };
    export.kernels()?;
    export.calls()?;
    export.ranges()?;
    export.context_switches()?;
    export.samples()?;
    export.diagnostics()?;
    export.process_names()?;
    export.socket_waits()?;
    export.error_output()?;
    Ok(export.builder.finish())
}

pub(super) fn is_export(database: &Database) -> bool {
    ABOUT_EXPORT.iter().chain(&["StringIds", KERNELS]).any(|table| database.has(table))
}

/// Gives the version of nsys, and refuses a schema that is newer than we know.
fn version(database: &Database) -> Result<Option<String>, Error> {
    let mut version = None;
    for table in ABOUT_EXPORT {
        if let Some(schema) = setting(database, table, "EXPORT_SCHEMA_VERSION")? {
            major_version("nsys", &schema, KNOWN_SCHEMA)?;
        }
        if version.is_none() {
            version = setting(database, table, "EXPORT_PRODUCT_VERSION")?;
        }
    }
    Ok(version)
}

fn pid(global_id: i64) -> u32 {
    (global_id >> ID_BITS) as u32 & ID_MASK
}

fn is_main_thread(global_id: i64) -> bool {
    global_id as u32 & ID_MASK == pid(global_id)
}

/// The start of the session, from which an export counts its times.
struct SessionStart {
    unix_ns: Option<u64>,
}

impl SessionStart {
    fn time(&self, ns: i64) -> Option<Time> {
        // An export that was made with `--ts-normalize` has Unix times already.
        let as_written = u64::try_from(ns).ok().map(|ns| Time::unix_or(Clock::TraceStart, ns));
        match (as_written, self.unix_ns) {
            (Some(Time { clock: Clock::Unix, .. }), _) | (_, None) => as_written,
            (_, Some(start)) => Some(Time { clock: Clock::Unix, ns: start.checked_add_signed(ns)? }),
        }
    }
}

/// A process, and a name in `StringIds`. Rows are counted by this, so that each name is looked up only once.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NameInProcess {
    pid: u32,
    name_id: i64,
}

#[derive(Default)]
struct KernelRecords {
    count: u64,
    bad_times: u64,
    times: Option<Timeline>,
}

#[derive(Default)]
struct Calls {
    succeeded: u64,
    failed: u64,
}

struct Export {
    database: Database,
    start: SessionStart,
    builder: TraceBuilder,
}

impl Export {
    fn kernels(&mut self) -> Result<(), Error> {
        let mut kernels = BTreeMap::<NameInProcess, KernelRecords>::new();
        let mut other_times = BTreeMap::<u32, Option<Timeline>>::new();
        self.database.scan(&format!("globalPid, shortName, {START_OR_ZERO}"), KERNELS, |row| {
            let pid = pid(row.integer(0));
            let has_room = kernels.len() < TIMED_KERNELS;
            let records = kernels.entry(NameInProcess { pid, name_id: row.integer(1) }).or_default();
            records.count += 1;
            match row.record_time(2) {
                RecordTime::Absent => {}
                RecordTime::Bad => records.bad_times += 1,
                RecordTime::Start(ns) => {
                    let has_own = has_room || records.times.is_some();
                    let times =
                        if has_own { &mut records.times } else { other_times.entry(pid).or_default() };
                    if let Some(time) = self.start.time(ns) {
                        timeline::add(times, time, 1);
                    }
                }
            }
            ENTRIES.check_count(kernels.len())
        })?;

        for (NameInProcess { pid, name_id }, records) in kernels {
            let name = self.string(name_id)?;
            self.builder.process(pid)?.bad_times += records.bad_times;
            self.builder.count(pid, Named::Kernel, &name, records.count)?;
            if let Some(times) = records.times {
                self.builder.kernel_times(pid, &name, times)?;
            }
        }
        for (pid, times) in other_times {
            if let Some(times) = times {
                self.builder.kernel_times(pid, OTHER_NAMES, times)?;
            }
        }
        self.database.scan("globalPid", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", |row| {
            self.builder.process(pid(row.integer(0)))?.whole_graphs += 1;
            Ok(())
        })
    }

    fn calls(&mut self) -> Result<(), Error> {
        for (function, calls) in self.count_calls("OSRT_API", "0")? {
            let name = self.string(function.name_id)?;
            self.builder.count(function.pid, Named::OsCall, &name, calls.succeeded)?;
        }
        for (function, calls) in self.count_calls("CUPTI_ACTIVITY_KIND_RUNTIME", "returnValue <> 0")? {
            let name = self.string(function.name_id)?;
            let process = self.builder.process(function.pid)?;
            process.add_gpu_calls(&name, calls.succeeded);
            // A call that failed launched nothing.
            add(&mut process.gpu_calls, calls.failed);
        }
        Ok(())
    }

    /// `has_failed` is a condition in SQL.
    fn count_calls(&self, table: &str, has_failed: &str) -> Result<BTreeMap<NameInProcess, Calls>, Error> {
        let mut functions = BTreeMap::<NameInProcess, Calls>::new();
        self.database.scan(&format!("globalTid, nameId, {has_failed}"), table, |row| {
            let function = NameInProcess { pid: pid(row.integer(0)), name_id: row.integer(1) };
            let calls = functions.entry(function).or_default();
            if row.integer(2) == 0 {
                calls.succeeded += 1;
            } else {
                calls.failed += 1;
            }
            ENTRIES.check_count(functions.len())
        })?;
        Ok(functions)
    }

    fn ranges(&mut self) -> Result<(), Error> {
        let columns = "globalTid, coalesce(text, (SELECT value FROM StringIds WHERE id = textId))";
        let closed_ranges = "WHERE eventType IN (59, 60) AND [end] IS NOT NULL";
        self.database.select(columns, "NVTX_EVENTS", closed_ranges, |row| {
            self.builder.count(pid(row.integer(0)), Named::Range, &row.text(1), 1)
        })
    }

    fn string(&self, id: i64) -> Result<String, Error> {
        Ok(self.database.value("value", "StringIds", &format!("WHERE id = {id}"))?.unwrap_or_default())
    }

    /// nsys writes these by CPU, so they are sorted, which SQLite does on disk once they are many.
    fn context_switches(&mut self) -> Result<(), Error> {
        let mut running_since = BTreeMap::new();
        let mut running_main_threads = 0_u64;
        let mut paused_since = None;
        self.database.select("globalTid, start, isSchedIn <> 0", "SCHED_EVENTS", "ORDER BY 2, 3", |row| {
            let thread = row.integer(0);
            let time = row.integer(1);
            let is_switched_in = row.integer(2) != 0;
            if is_switched_in {
                self.builder.process(pid(thread))?.context_switches += 1;
                if running_since.insert(thread, time).is_none() && is_main_thread(thread) {
                    running_main_threads += 1;
                    let pause = paused_since.take().map(|since| Duration::from_nanos(time.abs_diff(since)));
                    let session = &mut self.builder.trace.session;
                    session.longest_pause = session.longest_pause.max(pause);
                }
            } else if let Some(since) = running_since.remove(&thread) {
                add(&mut self.builder.process(pid(thread))?.on_cpu_ns, time.abs_diff(since));
                if is_main_thread(thread) {
                    running_main_threads -= 1;
                    if running_main_threads == 0 {
                        paused_since = Some(time);
                    }
                }
            }
            ENTRIES.check_count(running_since.len())
        })
    }

    /// An event with no cycles is a backtrace taken when a thread blocked, and not a sample.
    fn samples(&mut self) -> Result<(), Error> {
        const EVENTS: &str = "COMPOSITE_EVENTS";
        let start = if self.database.has_column(EVENTS, "start") { "e.start" } else { "NULL" };
        let mut columns = format!("e.id, e.globalTid, {start}");
        let mut rest = "e WHERE e.cpuCycles";
        if self.database.has("SAMPLING_CALLCHAINS") {
            columns += ", c.id IS NOT NULL AND NOT coalesce(c.specialEntry, 0),
                (SELECT value FROM StringIds s WHERE s.id = c.symbol AND NOT coalesce(c.unresolved, 0)),
                (SELECT value FROM StringIds s WHERE s.id = c.module)";
            rest = "e LEFT JOIN SAMPLING_CALLCHAINS c ON c.id = e.id WHERE e.cpuCycles ORDER BY e.id, c.stackDepth";
        }
        let mut joiner = SampleJoiner::new(FrameOrder::LeafFirst);
        self.database.select(&columns, EVENTS, rest, |row| {
            let has_frame = row.integer(3) != 0;
            let row = FrameRow {
                key: row.integer(0),
                pid: pid(row.integer(1)),
                time: row.optional_integer(2).and_then(|ns| self.start.time(ns)),
                frame: if has_frame { Some(Frame::new(&row.text(4), &row.text(5), None)) } else { None },
            };
            joiner.add(row, &mut self.builder)
        })?;
        joiner.end_sample(&mut self.builder)
    }

    fn diagnostics(&mut self) -> Result<(), Error> {
        self.database.select("globalPid, severity, text", "DIAGNOSTIC_EVENT", "", |row| {
            let severity = match row.integer(1) {
                2 => Severity::Warning,
                3 => Severity::Error,
                4 => Severity::Verbose,
                _ => Severity::Info,
            };
            let pid = match pid(row.integer(0)) {
                0 => None,
                pid => Some(pid),
            };
            self.builder.diagnostic(Diagnostic { pid, severity, text: row.text(2).into_owned() })
        })
    }

    fn socket_waits(&mut self) -> Result<(), Error> {
        if !self.database.has_column("OSRT_API", "[end]") {
            return Ok(());
        }
        let receiving =
            "WHERE nameId IN (SELECT id FROM StringIds WHERE value IN ('recv', 'recvfrom', 'recvmsg'))";
        self.database.select("globalTid, [end] - start", "OSRT_API", receiving, |row| {
            add(
                &mut self.builder.process(pid(row.integer(0)))?.socket_wait_ns,
                row.integer(1).try_into().unwrap_or(0),
            );
            Ok(())
        })
    }

    fn error_output(&mut self) -> Result<(), Error> {
        let columns = "globalPid, (SELECT substr(value, -8000) FROM StringIds WHERE id = contentId)";
        let of_errors =
            "WHERE (SELECT value FROM StringIds WHERE id = filenameId) LIKE '%stderr%' LIMIT 1000";
        self.database.select(columns, "ProcessStreams", of_errors, |row| {
            if let Some(process) = self.builder.trace.processes.get_mut(&pid(row.integer(0))) {
                process.error_output = Some(row.text(1).into_owned()).filter(|text| !text.is_empty());
            }
            Ok(())
        })
    }

    /// `PROCESSES` lists every process of the host, so it only names those that we already have.
    fn process_names(&mut self) -> Result<(), Error> {
        let of_nsys = "WHERE (SELECT value FROM StringIds WHERE id = nameId) = '[NSys]'";
        self.database.select("globalTid", "ThreadNames", of_nsys, |row| {
            self.builder.process(pid(row.integer(0)))?.has_tool_threads = true;
            Ok(())
        })?;
        let columns = "globalTid, (SELECT substr(value, 1, 256) FROM StringIds WHERE id = nameId)";
        self.database.select(columns, "ThreadNames", "", |row| {
            if is_main_thread(row.integer(0))
                && let Some(process) = self.builder.trace.processes.get_mut(&pid(row.integer(0)))
            {
                process.main_thread = Some(row.text(1).into_owned());
            }
            Ok(())
        })?;
        self.database.select("globalPid, substr(name, 1, 256)", "PROCESSES", "WHERE name <> ''", |row| {
            if let Some(process) = self.builder.trace.processes.get_mut(&pid(row.integer(0))) {
                process.name = Some(row.text(1).into_owned());
            }
            Ok(())
        })
    }
}
