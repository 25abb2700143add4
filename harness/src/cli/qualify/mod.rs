//! `selftest qualify`

mod flags;
mod listed;
mod profilers;
mod scenarios;

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::baseline::BaselineOptions;
use super::listing::{self, ListingOptions, steps};
use super::output::OutputOptions;
use super::profiler::BackendOptions;
use super::progress::Progress;
use super::require::RequireOptions;
use super::streams::say;
use super::{Error, Mistake, parse_timeout};
use crate::campaign;
use crate::campaign::qualify::Follower;
use crate::host::cgroup;
use crate::plan::qualify::QualifyPlan;
use crate::policy::Policy;
use crate::record::command::{CommandRecord, Record};
use crate::report::Verdict;
use crate::report::command::Command;
use crate::text::printable;

#[derive(Args)]
pub struct Options {
    /// What the node must show, as TOML [default: the reference profiler at 10,000 kernels a second on every GPU]
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    #[command(flatten)]
    listing: ListingOptions,

    /// Run on stand-ins for the driver, CUPTI and NVML. That is exit 3, unless the policy has allow_simulated
    #[arg(long)]
    simulate: bool,

    /// Deadline for the whole command [default: each scenario's own, derived from its plan]
    #[arg(long, value_name = "T", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    #[command(flatten)]
    backend: BackendOptions,

    #[command(flatten)]
    require: RequireOptions,

    #[command(flatten, next_help_heading = "Output")]
    output: OutputOptions,

    #[command(flatten)]
    baseline: BaselineOptions,
}

pub fn run(options: &Options) -> Result<Verdict, Error> {
    let plan = options.plan()?;
    let baseline = options.baseline.read(Command::Qualify, plan.simulate)?;
    if options.listing.plan {
        return listing::show(steps::of_qualify(&plan), plan.simulate, &options.output);
    }
    let output = options.output.open()?;
    if !plan.gpu.is_empty() {
        cgroup::seek_scope();
    }
    let announce = &mut |scenario: &str, length| -> Follower {
        say(&printable(scenario));
        let mut progress = Progress::new(length, plan.simulate && scenario.starts_with("gpu"));
        Box::new(move |step, done, memory| progress.show(step, done, memory))
    };
    let record = campaign::qualify::run(&plan, announce)?;
    baseline.conclude(Record::new(CommandRecord::Qualify(record.into())), &output)
}

impl Options {
    fn plan(&self) -> Result<QualifyPlan, Error> {
        let mut policy = match &self.policy {
            Some(file) => Policy::read(file).map_err(Error::usage)?,
            None => Policy::default(),
        };
        for id in &self.require.checks {
            if !policy.required_checks.contains(id) {
                policy.required_checks.push(id);
            }
        }
        if let Some(text) = &self.backend.backend {
            policy.backend = Some(text.parse().map_err(Mistake::Backend)?);
        }
        policy.flush_within = self.backend.flush_within.or(policy.flush_within);
        let mut plan = QualifyPlan {
            policy,
            policy_file: self.policy.as_ref().map(|file| file.display().to_string()),
            simulate: self.simulate,
            timeout: self.timeout,
            ..QualifyPlan::default()
        };
        scenarios::add_all(&mut plan).map_err(|mistake| match &self.policy {
            Some(file) if matches!(mistake, Mistake::InPolicy(_)) => {
                Error::Usage(format!("{}, {mistake}", file.display()))
            }
            Some(file) => Error::Usage(format!("{}: {mistake}", file.display())),
            None => mistake.into(),
        })?;
        Ok(plan)
    }
}
