//! The SQLite export of Nsight Systems. Each table is read in one pass, with no sort.

use std::collections::BTreeMap;
use std::path::Path;

use crate::collector::{Collector, Counts, Samples};
use crate::database::{Database, major_version};
use crate::limits::ENTRIES;
use crate::{Diagnostic, Error, Frame, Severity, Trace, Traced};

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
    export.events()?;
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
        self.count("globalTid", "CUPTI_ACTIVITY_KIND_RUNTIME", "", |process| &mut process.gpu_calls)?;
        self.count("globalPid", "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "", |process| &mut process.whole_graphs)?;
        self.count("globalTid", "SCHED_EVENTS", "WHERE isSchedIn", |process| &mut process.context_switches)?;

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
        for ((pid, id, _), count) in tally {
            let name = self.database.value("value", "StringIds", &format!("WHERE id = {id}"))?;
            self.into.count(pid, counts, &name.unwrap_or_default(), count)?;
        }
        Ok(())
    }

    fn count(
        &mut self,
        id: &str,
        table: &str,
        rest: &str,
        sum: fn(&mut Traced) -> &mut u64,
    ) -> Result<(), Error> {
        self.database.select(id, table, rest, |row| {
            *sum(self.into.process(pid(row.integer(0)))?) += 1;
            Ok(())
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

    /// The table lists every process of the host.
    fn process_names(&mut self) -> Result<(), Error> {
        self.database.select("globalPid, substr(name, 1, 256)", "PROCESSES", "WHERE name <> ''", |row| {
            if let Some(process) = self.into.trace.processes.get_mut(&pid(row.integer(0))) {
                process.name = Some(row.text(1).into_owned());
            }
            Ok(())
        })
    }
}
