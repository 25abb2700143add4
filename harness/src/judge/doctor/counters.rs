//! Whether a process may sample program counters.

use crate::evidence::doctor::node::Counters;
use crate::evidence::node::Credentials;
use crate::judge::causes;
use crate::judge::node::access::lacks;
use crate::report::check::Finding;

pub fn usable(counters: &Counters, who: &Credentials) -> Finding {
    let lack = lacks(who, "CAP_PERFMON");
    match (counters.admin_only, counters.dcgm_pids.first()) {
        (Some(true), _) if !who.may_monitor() => {
            causes::ADMIN_ONLY.fail(format!("RmProfilingAdminOnly is 1, and {lack}"))
        }
        (_, Some(pid)) => causes::COUNTERS_BUSY
            .warn(format!("DCGM runs as pid {pid}, and may hold the counters"))
            .inferred(),
        (None, _) if !who.may_monitor() => causes::ADMIN_ONLY
            .warn(format!("RmProfilingAdminOnly cannot be read, is 1 by default, and {lack}"))
            .inferred(),
        (Some(false), _) => Finding::pass("any user may sample: RmProfilingAdminOnly is 0"),
        _ => Finding::pass("it has the capability for the counters"),
    }
}
