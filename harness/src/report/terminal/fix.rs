//! Keeps the command in a fix whole, so that it can be pasted.

/// What follows the last colon of a line goes on a line of its own, where wrapping could split it.
pub fn pasteable(fix: &str, width: usize) -> String {
    let split = |line: &str| match line.rsplit_once(": ") {
        Some((words, command)) if line.len() > width && command.contains(' ') && command.len() <= width => {
            format!("{words}:\n{command}")
        }
        _ => line.into(),
    };
    fix.lines().map(split).collect::<Vec<_>>().join("\n")
}
