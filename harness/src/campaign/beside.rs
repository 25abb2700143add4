//! What the trials of `--beside` share on the CPU and on the GPU: finding the second profiler, and the orders.

use std::io;

use super::cpu::could_lock_up;
use super::launcher::{self, Target};
use crate::host::found_agent::FoundAgent;
use crate::profiler::Profiler;
use crate::record::beside::Order;
use crate::record::profiler::{ProfilerObstacle, Setup};
use crate::trial::Runner;

/// Gives what is known of the second profiler, and its agent if it has one that can run. `main` is what is known of the
/// profiler under test, of which all that is about the node holds for both.
pub fn find(
    second: &Profiler,
    main: &Setup,
    target: Target,
    runner: Runner,
) -> io::Result<(Setup, Option<FoundAgent>)> {
    let mut setup = Setup { obstacle: None, launcher: None, ..main.clone() };
    let Some(agent) = &second.agent else { return Ok((setup, None)) };
    match FoundAgent::find(agent) {
        Err(obstacle) => setup.obstacle = Some(obstacle),
        Ok(FoundAgent::ToStart { .. }) if could_lock_up(second) => {
            setup.obstacle = Some(ProfilerObstacle::NoBpf)
        }
        Ok(found) => {
            if let Some(program) = found.program() {
                setup.launcher = launcher::survey(second, program, target, runner)?;
            }
            return Ok((setup, Some(found)));
        }
    }
    Ok((setup, None))
}

/// How early a profiler is bound to start.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Starts {
    /// It was running before we were.
    Already,
    /// It starts the workload, and so goes before any agent that we start.
    AsLauncher,
    WhenTold,
}

impl Starts {
    pub fn of(setup: &Setup, found: Option<&FoundAgent>) -> Self {
        match found {
            _ if setup.launcher.is_some() => Self::AsLauncher,
            Some(FoundAgent::Running(_)) => Self::Already,
            Some(FoundAgent::ToStart { .. }) | None => Self::WhenTold,
        }
    }
}

/// The orders in which two profilers can start.
pub fn orders(main: Starts, second: Starts) -> Vec<Order> {
    if main < second || main == Starts::Already {
        vec![Order::MainFirst]
    } else if second < main {
        vec![Order::SecondFirst]
    } else {
        vec![Order::MainFirst, Order::SecondFirst]
    }
}
