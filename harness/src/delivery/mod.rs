//! Where a profiler's output is found. Each kind of place on this node is a [`source::Source`], and
//! [`query`] asks for output that has gone elsewhere.

mod converter;
pub mod file;
pub mod query;
pub mod queue;
mod receiver;
mod secrets;
pub mod source;
pub mod weights;
mod written;

use std::path::Path;

use self::receiver::OtlpReceiver;
use self::source::Source;
use self::written::WrittenFile;
use crate::profiler::description::Output;
use crate::profiler::template::Variable;

/// The source of the output that a description names, if that can be read from here. `started_program` is the agent's
/// executable, if we start it: an agent that was running before us cannot have been told of our folder or our port.
pub fn source_for(output: &Output, started_program: Option<&Path>) -> Option<Box<dyn Source>> {
    let is_ours = started_program.is_some();
    match &output.path {
        Some(path) if is_ours || !path.uses(Variable::Out) => Some(Box::new(WrittenFile {
            path: path.clone(),
            format: output.format,
            started_program: started_program.map(Path::to_owned),
        })),
        None if is_ours => Some(Box::new(OtlpReceiver::default())),
        _ => None,
    }
}
