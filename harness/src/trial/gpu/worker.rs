//! One workload process while it is being watched.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use selftest_bpf::Probes;
use selftest_protocol::counters::Counts;
use selftest_protocol::injection::{counters_path, journal_path};
use selftest_protocol::journal::Reader;
use selftest_protocol::workload::Event;

use super::account::Account;
use super::uprobes::Uprobes;
use crate::evidence::gpu::Process;
use crate::evidence::{Ending, Stage};
use crate::host::child::{Child, describe};
use crate::host::processes::thread_waits;

pub struct Worker {
    pub uprobes: Option<Uprobes>,
    child: Child,
    journal: Reader<Event>,
    account: Account,
    status: Option<ExitStatus>,
    silent_for: Duration,
    overhead: Duration,
}

impl Worker {
    pub fn start(command: &mut Command, journal: &Path) -> io::Result<Self> {
        Ok(Self {
            journal: Reader::open(journal)?,
            child: Child::spawn(command, &journal.with_extension("log"))?,
            account: Account::default(),
            uprobes: None,
            status: None,
            silent_for: Duration::ZERO,
            overhead: Duration::ZERO,
        })
    }

    pub fn poll(&mut self, waited: Duration) -> io::Result<()> {
        if self.status.is_none() && self.stage() != Stage::AtGate {
            self.silent_for += waited;
            self.overhead += if self.stage() == Stage::Launching { Duration::ZERO } else { waited };
        }
        // The status comes first, so that the journal of a process that has ended is read to its end.
        self.status = self.child.status()?;
        for event in self.journal.read_new()? {
            if self.account.record(event) {
                self.silent_for = Duration::ZERO;
            }
        }
        Ok(())
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    /// Lets it start the driver.
    pub fn release(&mut self) {
        self.child.nudge();
    }

    /// Lets it launch, with probes on its CUPTI if any are given.
    pub fn open_gate(&mut self, probes: Option<&mut Probes>) {
        if let Some((uprobes, probes)) = self.uprobes.as_mut().zip(probes) {
            uprobes.add_cupti(probes, self.child.pid());
        }
        self.child.open_gate();
        self.account.stage = Stage::Launching;
    }

    pub fn stage(&self) -> Stage {
        self.account.stage
    }

    pub fn memory_bytes(&self) -> u64 {
        self.account.latest.memory_bytes
    }

    /// The time that it spent starting and exiting.
    pub fn overhead(&self) -> Duration {
        self.overhead
    }

    /// `None` while it runs.
    pub fn ending(&self) -> Option<Ending> {
        let status = self.status?;
        Some(match &self.account.outcome {
            Some(Ok(_)) if status.success() => Ending::Clean,
            Some(Err(failure)) => Ending::Failed(failure.clone()),
            _ => Ending::Died { stage: self.stage(), status: describe(status) },
        })
    }

    pub fn hang(&self, patience: Duration) -> Option<Ending> {
        (self.status.is_none() && self.silent_for > patience).then(|| Ending::Hung {
            stage: self.stage(),
            silent_for: self.silent_for,
            threads: thread_waits(self.child.pid()),
        })
    }

    /// Ends the process, and reads what our library left under its pid.
    pub fn finish(mut self, scratch: &Path, probes: Option<&mut Probes>) -> io::Result<Process> {
        let (pid, log) = (self.child.pid(), self.child.log_tail()?);
        drop(self.child);
        Ok(Process {
            pid,
            phases: self.account.phases,
            totals: self.account.outcome.and_then(Result::ok),
            library: Reader::open(&journal_path(scratch, pid))?.read_new()?,
            counts: Counts::read(&counters_path(scratch, pid)).ok(),
            log,
            uprobed: self
                .uprobes
                .zip(probes)
                .map(|(uprobes, probes)| uprobes.read(probes))
                .unwrap_or_default(),
        })
    }
}
