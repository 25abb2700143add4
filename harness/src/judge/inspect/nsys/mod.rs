//! What is known of the sessions of Nsight Systems.

mod injection;
mod kernels;
mod samples;
mod work;

use super::InspectedFile;
use super::vendor::Vendor;
use crate::record::inspect::FileSummary;
use crate::report::check::Finding;

/// Fewer samples than this show too little to judge by.
const ENOUGH_SAMPLES: u64 = 20;
/// A process spends its first moments under nsys in these files, whatever the program.
const STARTUP_FILES: [&str; 5] =
    ["ld-", "libToolsInjection", "libnvperf_", "libLinuxKeyboard", "nsys-launcher"];

const CUDA_STARTED: &str = "CUDA injection initialized";
const OLD_FOR_THE_DRIVER: &str = "is not supported by this build of Nsight Systems";
/// nsys says this when `perf_event_open` fails.
const SAMPLING_REFUSED: &str = "Unable to configure the collection of CPU IP";
/// nsys says these of a process that ended before its library could run its exit handler.
const CUT_OFF: [&str; 2] = ["Not all OS runtime libraries events", "Not all NVTX events"];
const SAMPLING_PERIOD: &str = "'CPU Clock (sw)', with sampling period ";

/// Nsight Systems.
pub struct Nsys;

impl Vendor for Nsys {
    fn words_looked_for(&self) -> &'static [&'static str] {
        &[CUDA_STARTED, OLD_FOR_THE_DRIVER, SAMPLING_REFUSED, SAMPLING_PERIOD, CUT_OFF[0], CUT_OFF[1]]
    }

    fn shows_injection(&self, message: &str) -> bool {
        message.contains("initialized successfully")
    }

    fn is_startup_file(&self, file_name: &str) -> bool {
        STARTUP_FILES.iter().any(|start| file_name.starts_with(start))
    }

    fn is_own_library(&self, message: &str) -> bool {
        message.contains("libToolsInjection")
    }

    fn explains_error(&self, summary: &FileSummary, message: &str) -> bool {
        summary.session.samples_asked && message.contains(SAMPLING_REFUSED)
            || message.contains("paranoid level is")
    }

    fn ended(&self, file: &InspectedFile) -> Option<Finding> {
        work::cut_off(file.summary)
    }

    fn injected(&self, file: &InspectedFile) -> Option<Finding> {
        injection::injected(file.summary)
    }

    fn work(&self, file: &InspectedFile) -> Option<Finding> {
        work::work(file.summary)
    }

    fn fix_for_whole_graphs(&self) -> &'static str {
        "Profile again with --cuda-graph-trace=node."
    }

    fn explain_unrecorded_launches(&self, file: &InspectedFile, observed: &str) -> Option<Finding> {
        kernels::old_for_the_driver(file.summary, observed)
    }

    fn no_kernels(&self, file: &InspectedFile) -> Option<Finding> {
        kernels::none(file.summary)
    }

    fn no_samples(&self, file: &InspectedFile) -> Option<Finding> {
        samples::none(file.summary)
    }

    fn too_few_samples(&self, file: &InspectedFile) -> Option<Finding> {
        samples::too_few(file.summary)
    }

    fn nameless_allowance(&self, samples: u64) -> u64 {
        if samples < ENOUGH_SAMPLES {
            return samples;
        }
        // Three in four of nsys's samples are a leaf alone, so one stripped program leaves most with no name.
        samples - samples / 10
    }
}
