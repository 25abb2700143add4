//! What an export says of the session as a whole. These tables hold the environment too, so values are asked for by name.

use std::time::Duration;

use crate::database::Database;
use crate::{Error, Session};

const OPTIONS: &str = "META_DATA_CAPTURE";
const HOST: &str = "TARGET_INFO_SYSTEM_ENV";

pub fn read(database: &Database) -> Result<Session, Error> {
    let mut traced = Vec::new();
    database.select(
        "substr(value, 1, 100)",
        OPTIONS,
        "WHERE name = 'CAPTURE_EVENT_TYPE' LIMIT 100",
        |row| {
            traced.push(row.text(0).into_owned());
            Ok(())
        },
    )?;
    let duration_ns = database.value("duration", "ANALYSIS_DETAILS", "")?;
    let sampling = setting(database, OPTIONS, "LINUX_PERF_OPTIONS:COLLECT_IP_BACKTRACE_SAMPLES")?;
    let scope = setting(database, OPTIONS, "LINUX_PERF_OPTIONS:COLLECTION_MODE")?;
    Ok(Session {
        traced,
        samples_asked: sampling.as_deref() == Some("true"),
        system_wide: scope.is_some_and(|scope| scope != "ProcessTree"),
        duration: duration_ns.and_then(|ns| ns.parse().ok()).map(Duration::from_nanos),
        program: setting(database, OPTIONS, "PROCESS_0:COMMAND")?,
        working_folder: setting(database, OPTIONS, "PROCESS_0:WORKING_DIR")?,
        hostname: setting(database, HOST, "Hostname")?,
        install_folder: setting(database, HOST, "TargetInstallDir")?,
        paranoid_level: paranoid_level(database)?,
        as_root: setting(database, HOST, "IsRootEnabled")?.as_deref() == Some("1"),
        has_gpu: database.value("1", "TARGET_INFO_GPU", "")?.is_some(),
        has_gpu_metrics: database.value("1", "GPU_METRICS", "")?.is_some(),
        ..Session::default()
    })
}

/// Some releases give the level only in the message with which they turn sampling off.
fn paranoid_level(database: &Database) -> Result<Option<i32>, Error> {
    if let Some(level) = setting(database, HOST, "LinuxParanoidLevel")? {
        return Ok(level.parse().ok());
    }
    let message = database.value("text", "DIAGNOSTIC_EVENT", "WHERE text LIKE '%paranoid level is %'")?;
    Ok(message.and_then(|text| text.rsplit_once("level is ")?.1.split(['.', ' ']).next()?.parse().ok()))
}

/// The Unix time from which the export counts its own times.
pub fn start_unix_ns(database: &Database) -> Result<Option<u64>, Error> {
    const TABLE: &str = "TARGET_INFO_SESSION_START_TIME";
    if !database.has_column(TABLE, "utcEpochNs") {
        return Ok(None);
    }
    Ok(database.value("utcEpochNs", TABLE, "WHERE utcEpochNs > 0")?.and_then(|ns| ns.parse().ok()))
}

/// One value from a table of names and values.
pub fn setting(database: &Database, table: &str, name: &str) -> Result<Option<String>, Error> {
    database.value("value", table, &format!("WHERE name = '{name}'"))
}
