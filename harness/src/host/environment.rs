//! Our own environment, as other processes can see it.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::processes::stat_fields;

/// Blanks `/proc/self/environ`, which nsys copies into its report along with that of every process it may read.
/// The variables themselves stay. It does nothing while another thread runs.
pub fn hide() -> Option<()> {
    let fields = stat_fields("self")?;
    let [start, end] = [47, 48].map(|index| fields.get(index)?.parse::<u64>().ok());
    let (start, memory) = (start?, File::options().write(true).open("/proc/self/mem").ok()?);
    fields.get(17).filter(|threads| *threads == "1")?;
    for (name, value) in std::env::vars_os().filter(|(name, _)| !name.as_encoded_bytes().contains(&b'=')) {
        // SAFETY: this is the only thread. Setting a variable moves it off the block that is blanked.
        unsafe { std::env::set_var(name, value) };
    }
    memory.write_all_at(&vec![0; usize::try_from(end?.checked_sub(start)?).ok()?], start).ok()
}
