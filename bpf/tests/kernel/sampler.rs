//! What the reference sampler reports.

use selftest_bpf::{Sample, Sampler};

use crate::toolbox::{Outcome, Target, require_bpf, wait_until};

fn collect(sampler: &mut Sampler, enough: impl Fn(&[Sample]) -> bool) -> Vec<Sample> {
    let mut samples = Vec::new();
    wait_until(|| {
        samples.extend(sampler.drain());
        enough(&samples)
    });
    samples
}

pub fn it_reports_the_chain_up_to_its_depth() -> Outcome {
    require_bpf()?;
    let mut target = Target::start()?;
    let spinner = target.spin("thread 508");
    let mut silent = Sampler::attach(target.pid, 500, 0).unwrap();
    for depth in [1, 20, 512] {
        for sample in collect(&mut Sampler::attach(target.pid, 500, depth).unwrap(), |all| all.len() >= 20) {
            assert_eq!((sample.pid, sample.frames.len()), (target.pid, depth as usize));
            assert_eq!(sample.frames.last() == Some(&spinner.root_return), depth == 512);
        }
    }
    assert!(silent.drain().is_empty());
    Ok(())
}

pub fn it_follows_children_and_exec_and_no_one_else() -> Outcome {
    require_bpf()?;
    let mut target = Target::start()?;
    let mut bystander = target.twin();
    bystander.spin("thread 0");
    let mut sampler = Sampler::attach(target.pid, 500, 64).unwrap();
    target.ask("exec");
    let spinners = [target.spin("fork 1"), target.spin("thread 2")];
    let samples = collect(&mut sampler, |all| {
        let seen = |pid, root| all.iter().any(|sample| sample.pid == pid && sample.frames.contains(&root));
        spinners.iter().all(|spinner| seen(spinner.pid, spinner.root_return))
    });
    assert!(samples.iter().all(|sample| spinners.iter().any(|spinner| spinner.pid == sample.pid)));
    Ok(())
}

pub fn it_unwinds_from_a_system_call() -> Outcome {
    require_bpf()?;
    let mut target = Target::start()?;
    target.ask("syscalls");
    let spinner = target.spin("thread 2");
    for sample in collect(&mut Sampler::attach(target.pid, 500, 64).unwrap(), |all| all.len() >= 100) {
        assert!(sample.frames[0] >> 63 == 0 && sample.frames.contains(&spinner.root_return), "{sample:x?}");
    }
    Ok(())
}
