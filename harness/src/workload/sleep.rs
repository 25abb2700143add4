//! `sleep`, which is the least that a launcher can be asked to run.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{Conduct, Control, Cue, Event, Prepared, Workload};
use crate::host::child::Child;
use crate::record::truth::Truth;

const LENGTH: Duration = Duration::from_millis(300);

/// The system's own `sleep`. It says nothing, so to the runner it is starting until it has exited.
pub struct Sleep;

impl Workload for Sleep {
    fn conduct(&self) -> Conduct {
        Conduct { activity: "sleeping", length: LENGTH, quiet_spell: LENGTH, ..Conduct::default() }
    }

    fn prepare(&self, _folder: &Path) -> io::Result<Vec<Prepared>> {
        let mut command = Command::new("sleep");
        command.arg(LENGTH.as_secs_f64().to_string());
        Ok(vec![Prepared { command, control: Box::new(Self) }])
    }
}

impl Control for Sleep {
    fn poll(&mut self) -> io::Result<Vec<Event>> {
        Ok(Vec::new())
    }

    fn cue(&mut self, _cue: Cue, _child: &mut Child) -> io::Result<()> {
        Ok(())
    }

    fn is_done(&self) -> bool {
        true
    }

    fn truth(&self) -> Truth {
        Truth { is_idle: true, ..Truth::default() }
    }
}
