//! What is asked of a launcher before its trials, and the bisect after one that broke.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::host::child::without_profiler;
use crate::host::{environment, node, processes, reaper, tool};
use crate::judge::launcher::{Gpu, breaks, sampling_refusal, unfit_node};
use crate::plan::{Arm, Purpose};
use crate::profiler::launcher::{Feature, Install, LauncherConfig, Version, word};
use crate::profiler::need::Need;
use crate::profiler::{Agent, Profiler};
use crate::record::Ending;
use crate::record::launcher::{BisectRun, Change, LauncherEvidence, Unanswered};
use crate::record::trial::TrialRecord;
use crate::trial::attachment::Attachment;
use crate::trial::{Runner, Trial};
use crate::workload::sleep::Sleep;

pub const BISECTING: &str = "adding the profiler's features one at a time";
/// This is enough where something is already known to be wrong, so that a hang can blame nothing that works.
const SHORT_TIMEOUT: Duration = Duration::from_secs(12);

/// What a launcher is to be tried on.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Cpu,
    Gpu(Gpu),
}

/// Gives `None` for a profiler that is no launcher.
pub fn survey(
    profiler: &Profiler,
    program: &Path,
    target: Target,
    runner: Runner,
) -> io::Result<Option<LauncherEvidence>> {
    let Some(agent @ Agent { launcher: Some(dialect), .. }) = &profiler.agent else { return Ok(None) };
    let vendor = dialect.vendor();
    let mut needs = profiler.needs.clone();
    if target != Target::Gpu(Gpu::Real) {
        needs.retain(|need| !matches!(need, Need::Kfd | Need::AmdSmi));
    }
    let mut evidence = LauncherEvidence {
        install: Install { dialect: *dialect, program: program.into(), ..Install::default() },
        node: node::examine(&needs),
        needs,
        ..LauncherEvidence::default()
    };
    evidence.unanswered = question(&mut evidence.install, agent.ready_within, runner)?;
    evidence.install.users_settings = vendor.users_settings();
    if vendor.copies_environments() {
        environment::hide();
    }
    evidence.missing_files = vendor.missing_files(program);
    evidence.stale_daemons = processes::stale_daemons(|command_line| vendor.owner_of_daemon(command_line));
    evidence.features = features_for(target, vendor.features(&evidence.install));
    // Kernels can be traced where the CPU cannot be sampled.
    if target != Target::Cpu && sampling_refusal(&evidence).is_some() {
        evidence.features.retain(|feature| !matches!(feature, Feature::ContextSwitches | Feature::Sampling));
    }
    log::info!("the launcher is to record {:?}", evidence.features);
    Ok(Some(evidence))
}

/// Asks a launcher for its version and its help. It gives the first question that got no answer.
fn question(install: &mut Install, timeout: Duration, runner: Runner) -> io::Result<Option<Unanswered>> {
    let Some(help_command) = install.vendor().help_command(install) else { return Ok(None) };
    match ask(vec![word(&install.program), "--version".into()], timeout, runner)? {
        Ok(answer) => install.version = Version::find(&answer),
        Err(unanswered) => return Ok(Some(unanswered)),
    }
    match ask(help_command, timeout, runner)? {
        Ok(answer) => install.help = answer,
        Err(unanswered) => return Ok(Some(unanswered)),
    }
    Ok(None)
}

/// A command that fails has answered, with nothing.
fn ask(words: Vec<String>, timeout: Duration, runner: Runner) -> io::Result<Result<String, Unanswered>> {
    let question = words.join(" ");
    log::info!("asking {question}");
    let scratch = runner.folder.scratch()?;
    let mut command = reaper::command(&[words])?;
    let (ending, output) =
        tool::run(without_profiler(&mut command), &scratch.path().join("log"), timeout, runner.deadline)?;
    Ok(match ending {
        Ending::Clean => Ok(output),
        Ending::Hung { .. } | Ending::Stopped(_) => Err(Unanswered { question, ending, output }),
        _ => Ok(String::new()),
    })
}

fn features_for(target: Target, mut features: Vec<Feature>) -> Vec<Feature> {
    if target == Target::Cpu {
        features.retain(|feature| !feature.needs_gpu());
    }
    features
}

/// The launcher with all the features that apply to the target.
pub fn config(evidence: &LauncherEvidence, agent: &Agent, target: Target) -> LauncherConfig {
    let features = features_for(target, evidence.features.clone());
    let config = LauncherConfig { agent: agent.clone(), install: evidence.install.clone(), features };
    if unfit_node(evidence).is_some() { config.with_timeout(SHORT_TIMEOUT) } else { config }
}

/// The search for the first feature of a launcher that breaks.
pub struct Bisect<'a> {
    pub runner: Runner<'a>,
    pub gpu: Gpu,
    /// It runs a short trial of the workload that broke.
    pub attempt: &'a mut dyn FnMut(LauncherConfig) -> io::Result<TrialRecord>,
}

impl Bisect<'_> {
    /// Goes from `sleep` with everything off up to the first step that breaks, and then tries each other mode.
    pub fn run(mut self, whole: &LauncherConfig) -> io::Result<Vec<BisectRun>> {
        let whole = whole.clone().with_timeout(SHORT_TIMEOUT);
        let mut runs = Vec::new();

        let mut config = LauncherConfig { features: Vec::new(), ..whole.clone() };
        let additions = whole.features.iter().map(|feature| Change::Add(*feature));
        for change in [Change::Sleep, Change::Workload].into_iter().chain(additions) {
            if let Change::Add(feature) = change {
                config.features.push(feature);
            }
            let is_of_sleep = change == Change::Sleep;
            let Some(run) = self.step(change, config.clone())? else { continue };
            let has_broken = breaks(&run.launch, self.gpu);
            runs.push(run);
            if has_broken {
                if config.install.vendor().has_verbose_log() {
                    config.features.push(Feature::VerboseLog);
                    runs.extend(self.step(Change::Verbose { is_of_sleep }, config)?);
                }
                break;
            }
        }

        let vendor = whole.install.vendor();
        let is_on_gpu = whole.features.iter().any(|feature| feature.needs_gpu());
        let target = if is_on_gpu { Target::Gpu(self.gpu) } else { Target::Cpu };
        for install in vendor.other_modes(&whole.install) {
            if let Some(tool) = install.program.file_name()
                && install.program.exists()
            {
                let change = Change::Mode(tool.to_string_lossy().into_owned());
                let features = features_for(target, vendor.features(&install));
                runs.extend(self.step(change, LauncherConfig { features, install, ..whole.clone() })?);
            }
        }
        Ok(runs)
    }

    /// Gives `None` for a step that the deadline cut short, since that did not break.
    fn step(&mut self, change: Change, config: LauncherConfig) -> io::Result<Option<BisectRun>> {
        if self.runner.deadline.stop().is_some() {
            return Ok(None);
        }
        log::info!("the bisect tries {change:?}");
        let is_of_sleep = matches!(change, Change::Sleep | Change::Verbose { is_of_sleep: true });
        let trial = if is_of_sleep { self.sleep(config)? } else { (self.attempt)(config)? };
        if self.runner.deadline.stop().is_some() {
            return Ok(None);
        }
        let worst = trial.launches().iter().max_by_key(|launch| breaks(launch, self.gpu));
        Ok(worst.map(|launch| BisectRun { change, launch: launch.clone() }))
    }

    fn sleep(&self, config: LauncherConfig) -> io::Result<TrialRecord> {
        let attachment = Attachment { launcher: Some(config), reads_output: true, ..Attachment::default() };
        let trial =
            Trial { attachments: vec![attachment], ..Trial::new(Purpose::Probed, Arm::Profiled, &Sleep) };
        self.runner.run(trial, &mut |_| ())
    }
}
