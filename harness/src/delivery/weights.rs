//! Turns a profile of time into the samples that would have made it, since the truth is in samples.

use selftest_capture::{Capture, Error, Trace, Unit};

use crate::record::output::OutputError;

/// A trace in any other unit than time is left as it is if that counts samples, and refused if not.
pub fn as_samples(mut trace: Trace, samples_per_sec: u32) -> Result<Trace, OutputError> {
    let unit = std::mem::take(&mut trace.session.unit);
    match unit.time(1) {
        Some(one) => {
            trace.capture = in_samples(trace.capture, f64::from(samples_per_sec) * one.as_nanos() as f64);
            Ok(trace)
        }
        None if unit == Unit::Samples || unit.name().starts_with("samples") => Ok(trace),
        None => Err(OutputError::Unreadable(Error::Unsupported(format!("it counts {}", unit.name())))),
    }
}

/// The counts are nanoseconds. What one stack has over or under a whole number of samples goes to the next, so that the total is right.
pub fn in_samples(mut capture: Capture, samples_per_sec: f64) -> Capture {
    let mut carried = 0.0;
    for stack in &mut capture.stacks {
        let samples = stack.count as f64 / 1e9 * samples_per_sec + carried;
        stack.count = samples.round() as u64;
        stack.times = None;
        carried = samples - stack.count as f64;
    }
    capture.stacks.retain(|stack| stack.count > 0);
    capture
}

#[cfg(test)]
mod tests {
    use selftest_capture::Stack;

    use super::*;

    #[test]
    fn time_becomes_samples_at_the_rate_and_cycles_do_not() {
        let samples = |unit| {
            let stacks = vec![Stack { count: 1_500_000, ..Stack::default() }];
            let mut trace = Trace::from(Capture { stacks });
            trace.session.unit = unit;
            as_samples(trace, 100).ok().map(|trace| trace.capture.stacks[0].count)
        };
        assert_eq!(samples(Unit::Microseconds), Some(150));
        assert_eq!(samples(Unit::Samples), Some(1_500_000));
        assert_eq!(samples(Unit::Other("cycles".into())), None);
    }
}
