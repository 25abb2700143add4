//! The SQLite export of Nsight Systems. Kernels and calls are read in one pass, with no sort.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::collector::{Collector, Counts, Samples};
use crate::database::{Database, major_version};
use crate::limits::ENTRIES;
use crate::trace::add;
use crate::{Diagnostic, Error, Frame, Session, Severity, Trace};

const KNOWN_SCHEMA: u64 = 3;
const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
/// The second is its name in older releases.
const ABOUT_EXPORT: [&str; 2] = ["META_DATA_EXPORT", "EXPORT_META_DATA"];

pub fn read_nsys(path: &Path) -> Result<Trace, Error> {
    let database = Database::open(path)?;
    if !is_nsys(&database) {
        return Err(Error::Malformed("a SQLite database, but not an export of nsys".into()));
    }
    let mut export = Export { database, into: Collector::default() };
    export.version()?;
    export.into.trace.session = session(&export.database)?;
    export.events()?;
    export.context_switches()?;
    export.samples()?;
    export.diagnostics()?;
    export.process_names()?;
    Ok(export.into.finish())
}

pub fn is_nsys(database: &Database) -> bool {
    ABOUT_EXPORT.iter().chain(&["StringIds", KERNELS]).any(|table| database.has(table))
}

/// Bits 24 to 47 of a global pid or tid.
fn pid(global: i64) -> u32 {
    (global >> 24) as u32 & 0xff_ffff
}

/// These tables hold the environment too, so values are asked for by name.
fn session(database: &Database) -> Result<Session, Error> {
    let named = |table, name| database.value("value", table, &format!("WHERE name = '{name}'"));
    let (asked, host) =
        (|name| named("META_DATA_CAPTURE", name), |name| named("TARGET_INFO_SYSTEM_ENV", name));
    let any_row = |table| database.value("1", table, "").map(|row| row.is_some());
    let mut traced = Vec::new();
    let kinds = "WHERE name = 'CAPTURE_EVENT_TYPE' LIMIT 100";
    database.select("substr(value, 1, 100)", "META_DATA_CAPTURE", kinds, |row| {
        traced.push(row.text(0).into_owned());
        Ok(())
    })?;
    let duration = database.value("duration", "ANALYSIS_DETAILS", "")?;
    Ok(Session {
        traced,
        samples_asked: asked("LINUX_PERF_OPTIONS:COLLECT_IP_BACKTRACE_SAMPLES")?
            .is_some_and(|on| on == "true"),
        system_wide: asked("LINUX_PERF_OPTIONS:COLLECTION_MODE")?.is_some_and(|mode| mode != "ProcessTree"),
        duration: duration.and_then(|ns| ns.parse().ok()).map(Duration::from_nanos),
        longest_pause: None,
        program: asked("PROCESS_0:COMMAND")?,
        working_folder: asked("PROCESS_0:WORKING_DIR")?,
        hostname: host("Hostname")?,
        install_folder: host("TargetInstallDir")?,
        paranoid_level: host("LinuxParanoidLevel")?.and_then(|level| level.parse().ok()),
        as_root: host("IsRootEnabled")?.is_some_and(|root| root == "1"),
        has_gpu: any_row("TARGET_INFO_GPU")?,
        has_gpu_metrics: any_row("GPU_METRICS")?,
    })
}

struct Export {
    database: Database,
    into: Collector,
}

impl Export {
    fn version(&mut self) -> Result<(), Error> {
        for table in ABOUT_EXPORT {
            let about = |name| self.database.value("value", table, &format!("WHERE name = '{name}'"));
            if let Some(schema) = about("EXPORT_SCHEMA_VERSION")? {
                major_version("nsys", &schema, KNOWN_SCHEMA)?;
            }
            self.into.trace.version = self.into.trace.version.take().or(about("EXPORT_PRODUCT_VERSION")?);
        }
        Ok(())
    }

    fn events(&mut self) -> Result<(), Error> {
        let kernels = self.tally("globalPid, shortName, start = 0 OR [end] <= start", KERNELS)?;
        for (&(pid, _, bad_time), count) in &kernels {
            self.into.process(pid)?.bad_times += if bad_time { *count } else { 0 };
        }
        self.name(kernels, |process| &mut process.kernels)?;
        self.name(self.tally("globalTid, nameId, 0", "OSRT_API")?, |process| &mut process.os_calls)?;
        let calls = self.tally("globalTid, nameId, returnValue <> 0", "CUPTI_ACTIVITY_KIND_RUNTIME")?;
        for ((pid, id, failed), count) in calls {
            // A call that failed launched nothing.
            let function = if failed { String::new() } else { self.string(id)? };
            self.into.process(pid)?.add_gpu_calls(&function, count);
        }
        self.database.select("globalPid", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "", |row| {
            self.into.process(pid(row.integer(0)))?.whole_graphs += 1;
            Ok(())
        })?;

        let columns = "globalTid, coalesce(text, (SELECT value FROM StringIds WHERE id = textId))";
        let closed_ranges = "WHERE eventType IN (59, 60) AND [end] IS NOT NULL";
        self.database.select(columns, "NVTX_EVENTS", closed_ranges, |row| {
            self.into.count(pid(row.integer(0)), |process| &mut process.ranges, &row.text(1), 1)
        })
    }

    /// Rows by pid, string id and a flag. The strings are looked up afterwards, once each.
    fn tally(&self, columns: &str, table: &str) -> Result<BTreeMap<(u32, i64, bool), u64>, Error> {
        let mut counts = BTreeMap::new();
        self.database.select(columns, table, "", |row| {
            *counts.entry((pid(row.integer(0)), row.integer(1), row.integer(2) != 0)).or_default() += 1;
            ENTRIES.count(counts.len())
        })?;
        Ok(counts)
    }

    fn name(&mut self, tally: BTreeMap<(u32, i64, bool), u64>, counts: Counts) -> Result<(), Error> {
        tally.into_iter().try_for_each(|((pid, id, _), count)| {
            let name = self.string(id)?;
            self.into.count(pid, counts, &name, count)
        })
    }

    fn string(&self, id: i64) -> Result<String, Error> {
        Ok(self.database.value("value", "StringIds", &format!("WHERE id = {id}"))?.unwrap_or_default())
    }

    /// nsys writes these by CPU, so they are sorted, which SQLite does on disk once they are many.
    fn context_switches(&mut self) -> Result<(), Error> {
        let (mut running, mut main_threads, mut paused_at) = (BTreeMap::new(), 0_u64, None);
        self.database.select("globalTid, start, isSchedIn <> 0", "SCHED_EVENTS", "ORDER BY 2, 3", |row| {
            let (thread, time) = (row.integer(0), row.integer(1));
            let is_main = thread as u32 & 0xff_ffff == pid(thread);
            if row.integer(2) != 0 {
                self.into.process(pid(thread))?.context_switches += 1;
                if running.insert(thread, time).is_none() && is_main {
                    main_threads += 1;
                    let pause = paused_at.take().map(|since| Duration::from_nanos(time.abs_diff(since)));
                    let session = &mut self.into.trace.session;
                    session.longest_pause = session.longest_pause.max(pause);
                }
            } else if let Some(since) = running.remove(&thread) {
                add(&mut self.into.process(pid(thread))?.on_cpu_ns, time.abs_diff(since));
                if is_main {
                    main_threads -= 1;
                    paused_at = (main_threads == 0).then_some(time);
                }
            }
            ENTRIES.count(running.len())
        })
    }

    /// An event with no cycles is a backtrace taken when a thread blocked, and not a sample.
    fn samples(&mut self) -> Result<(), Error> {
        let (columns, rest) = if self.database.has("SAMPLING_CALLCHAINS") {
            (
                "e.id, e.globalTid, c.id IS NOT NULL AND NOT coalesce(c.specialEntry, 0),
                 (SELECT value FROM StringIds s WHERE s.id = c.symbol AND NOT coalesce(c.unresolved, 0)),
                 (SELECT value FROM StringIds s WHERE s.id = c.module)",
                "e LEFT JOIN SAMPLING_CALLCHAINS c ON c.id = e.id WHERE e.cpuCycles ORDER BY e.id, c.stackDepth",
            )
        } else {
            ("id, globalTid, 0", "WHERE cpuCycles")
        };
        let mut samples = Samples::leaf_first();
        self.database.select(columns, "COMPOSITE_EVENTS", rest, |row| {
            let frame = (row.integer(2) != 0).then(|| Frame::new(&row.text(3), &row.text(4), None));
            samples.row(&mut self.into, row.integer(0), pid(row.integer(1)), frame)
        })?;
        samples.close(&mut self.into)
    }

    fn diagnostics(&mut self) -> Result<(), Error> {
        self.database.select("globalPid, severity, text", "DIAGNOSTIC_EVENT", "", |row| {
            let severity = match row.integer(1) {
                2 => Severity::Warning,
                3 => Severity::Error,
                4 => Severity::Verbose,
                _ => Severity::Info,
            };
            let pid = Some(pid(row.integer(0))).filter(|pid| *pid != 0);
            self.into.diagnostic(Diagnostic { pid, severity, text: row.text(2).into_owned() })
        })
    }

    /// The tables list every process of the host.
    fn process_names(&mut self) -> Result<(), Error> {
        let of_nsys = "WHERE (SELECT value FROM StringIds WHERE id = nameId) = '[NSys]'";
        self.database.select("globalTid", "ThreadNames", of_nsys, |row| {
            self.into.process(pid(row.integer(0)))?.has_tool_threads = true;
            Ok(())
        })?;
        self.database.select("globalPid, substr(name, 1, 256)", "PROCESSES", "WHERE name <> ''", |row| {
            if let Some(process) = self.into.trace.processes.get_mut(&pid(row.integer(0))) {
                process.name = Some(row.text(1).into_owned());
            }
            Ok(())
        })
    }
}
