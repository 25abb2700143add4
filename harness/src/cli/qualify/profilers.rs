//! The profilers of a policy: their names, their backend, and what `doctor` is to examine for each.

use std::collections::BTreeMap;
use std::path::Path;

use crate::cli::Mistake;
use crate::cli::profiler::ProfilerOptions;
use crate::plan::doctor::NodePlan;
use crate::plan::qualify::QualifyPlan;
use crate::policy::scenario::Scenario;
use crate::policy::{Policy, values};
use crate::profiler::backend::Backend;
use crate::profiler::description::built_in;
use crate::profiler::reference;

/// A policy may have a profiler that writes its own file beside the one that sends to its backend.
pub fn backend_for<'a>(policy: &'a Policy, given: &str) -> Result<Option<&'a Backend>, Mistake> {
    let sends =
        given != reference::NAME && ProfilerOptions::named(given).description(None)?.may_send_to_backend();
    Ok(policy.backend.as_ref().filter(|_| sends))
}

/// The node is examined once for each profiler.
pub fn add_doctor(plan: &mut QualifyPlan, node: NodePlan) {
    let name = &node.description.name;
    match plan.doctors.iter_mut().find(|known| known.description.name == *name) {
        Some(known) => known.pc_sampling |= node.pc_sampling,
        None => {
            plan.profiler_names.push(name.clone());
            plan.doctors.push(NodePlan { simulate: plan.simulate, ..node });
        }
    }
}

/// Reports know a profiler by its name alone, and make allowances for the one that is named as ours.
pub fn refuse_taken_names(policy: &Policy) -> Result<(), Mistake> {
    let of_scenarios = policy.scenarios.iter().filter_map(own_profiler);
    let mut owners = BTreeMap::from([(reference::NAME.to_owned(), reference::NAME.to_owned())]);
    for given in policy.profilers.iter().cloned().chain(of_scenarios) {
        let name = ProfilerOptions::named(&given).description(None)?.name;
        let owner = owners.entry(name.clone()).or_insert_with(|| given.clone());
        let is_alias = built_in(&given).is_some() && built_in(&given) == built_in(owner);
        if Path::new(owner) != Path::new(&given) && !is_alias {
            return Err(Mistake::NameIsTaken { given, name });
        }
    }
    // A library that has no description is named for its file.
    for scenario in policy.scenarios.iter().filter(|scenario| !scenario.has("profiler")) {
        for key in scenario.keys.iter().filter(|key| key.name == "inject") {
            let name = Path::new(&key.value).file_name().unwrap_or_default().to_string_lossy();
            if owners.contains_key(name.as_ref()) {
                return Err(Mistake::NameIsTaken { given: key.value.clone(), name: name.into() });
            }
        }
    }
    Ok(())
}

/// The name or the path of the profiler that a scenario chooses for itself. A bad one is refused with its key.
pub fn own_profiler(scenario: &Scenario) -> Option<String> {
    let key = scenario.keys.iter().find(|key| key.name == "profiler")?;
    values::profiler(&key.value, &scenario.folder).ok()
}
