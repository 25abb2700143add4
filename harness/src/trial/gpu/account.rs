//! Folds a workload's events into a record of constant size.

use selftest_protocol::workload::{Event, Failure, Sample, Totals};

use crate::evidence::Stage;
use crate::evidence::gpu::PhaseRecord;

/// At this many, every second sample is dropped, and half as many are kept from then on.
const MOST_SAMPLES: usize = 256;

pub struct Account {
    pub stage: Stage,
    pub phases: Vec<PhaseRecord>,
    pub latest: Sample,
    pub outcome: Option<Result<Totals, Failure>>,
    samples_seen: u64,
    keep_every: u64,
}

impl Default for Account {
    fn default() -> Self {
        let (phases, latest) = Default::default();
        Self { stage: Stage::Starting, phases, latest, outcome: None, samples_seen: 0, keep_every: 1 }
    }
}

impl Account {
    /// Tells whether the event is a sign of progress. A sample with no new kernels is not.
    pub fn record(&mut self, event: Event) -> bool {
        match event {
            Event::Started { .. } => {}
            Event::Ready => self.stage = Stage::AtGate,
            Event::PhaseStarted(role, sample) => {
                (self.latest, self.samples_seen, self.keep_every) = (sample, 0, 1);
                self.phases.push(PhaseRecord { role, samples: vec![sample], result: None });
            }
            Event::Sampled(sample) => {
                self.keep(sample);
                return std::mem::replace(&mut self.latest, sample).kernels != sample.kernels;
            }
            Event::PhaseEnded(result, sample) => {
                self.latest = sample;
                if let Some(phase) = self.phases.last_mut() {
                    phase.samples.push(sample);
                    phase.result = Some(result);
                }
            }
            Event::Finished(totals) => (self.stage, self.outcome) = (Stage::Exiting, Some(Ok(totals))),
            Event::Failed(failure) => (self.stage, self.outcome) = (Stage::Exiting, Some(Err(failure))),
        }
        true
    }

    fn keep(&mut self, sample: Sample) {
        self.samples_seen += 1;
        let Some(phase) =
            self.phases.last_mut().filter(|_| self.samples_seen.is_multiple_of(self.keep_every))
        else {
            return;
        };
        phase.samples.push(sample);
        if phase.samples.len() > MOST_SAMPLES {
            phase.samples = phase.samples.iter().step_by(2).copied().collect();
            self.keep_every *= 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use selftest_protocol::workload::Role;

    use super::*;

    fn sampled(kernels: u64) -> Event {
        Event::Sampled(Sample { kernels, ..Sample::default() })
    }

    #[test]
    fn a_soak_keeps_few_samples_evenly_spaced() {
        let mut account = Account::default();
        account.record(Event::PhaseStarted(Role::Measured, Sample::default()));
        for kernels in 1..=100_000 {
            account.record(sampled(kernels));
        }
        let kept: Vec<u64> = account.phases[0].samples.iter().map(|sample| sample.kernels).collect();
        assert_eq!(kept, (0..=100_000).step_by(512).collect::<Vec<_>>());
    }

    #[test]
    fn a_heartbeat_without_kernels_is_no_progress() {
        let mut account = Account::default();
        assert!(account.record(sampled(5)));
        assert!(!account.record(sampled(5)));
    }
}
