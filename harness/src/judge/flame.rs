//! Makes a flame graph from stacks.

use selftest_capture::{Frame, Stack};

use crate::record::flame::{Flame, FlameBox};

/// A box of less than this share of the whole would be under two pixels wide.
const LEAST_SHARE: f64 = 0.002;
const MOST_DEPTH: u32 = 256;
const MOST_BOXES: usize = 3000;
const LONGEST_NAME: usize = 160;

/// A path from the root, and how much fell on it.
pub trait Path {
    fn name_at(&self, depth: usize) -> Option<&str>;
    fn weight(&self) -> u64;
}

impl Path for (Vec<String>, u64) {
    fn name_at(&self, depth: usize) -> Option<&str> {
        self.0.get(depth).map(String::as_str)
    }

    fn weight(&self) -> u64 {
        self.1
    }
}

/// A delivered stack, under the name of its process if that is to be shown.
pub struct Sampled<'a> {
    pub process: Option<&'a str>,
    pub stack: &'a Stack,
}

impl Path for Sampled<'_> {
    fn name_at(&self, depth: usize) -> Option<&str> {
        match (self.process, depth) {
            (Some(process), 0) => Some(process),
            (process, _) => {
                self.stack.frames.iter().rev().nth(depth - usize::from(process.is_some())).map(name_of)
            }
        }
    }

    fn weight(&self) -> u64 {
        self.stack.count
    }
}

fn name_of(frame: &Frame) -> &str {
    let file = frame.file.as_deref().and_then(|file| file.rsplit('/').next());
    frame.function.as_deref().or(file).unwrap_or("[unknown]")
}

fn weight_of(paths: &[impl Path]) -> u64 {
    paths.iter().map(Path::weight).fold(0, u64::saturating_add)
}

/// It goes row by row, so that where there are too many boxes it is the deepest that are left out.
pub fn of(mut paths: Vec<impl Path>) -> Flame {
    let total = weight_of(&paths);
    let mut boxes = Vec::new();
    let mut parents = vec![(0_u64, paths.as_mut_slice())];
    for depth in 0..MOST_DEPTH {
        let mut children = Vec::new();
        let level = depth as usize;
        for (mut start, paths) in parents {
            paths.sort_by(|one, other| one.name_at(level).cmp(&other.name_at(level)));
            for group in paths.chunk_by_mut(|one, next| one.name_at(level) == next.name_at(level)) {
                let width = weight_of(group);
                if let Some(name) = group.first().and_then(|path| path.name_at(level))
                    && width as f64 >= total as f64 * LEAST_SHARE
                    && boxes.len() < MOST_BOXES
                {
                    boxes.push(FlameBox {
                        name: name.chars().take(LONGEST_NAME).collect(),
                        depth,
                        start,
                        width,
                    });
                    children.push((start, group));
                }
                start = start.saturating_add(width);
            }
        }
        parents = children;
    }
    Flame { total, boxes }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn children_lie_within_their_parent_and_slivers_are_left_out() {
        let path = |names: &str, weight| (Vec::from_iter(names.split(';').map(String::from)), weight);
        let flame =
            of(vec![path("main;b", 300), path("main", 100), path("main;a;x", 599), path("main;c", 1)]);
        let boxes: Vec<_> =
            flame.boxes.iter().map(|it| (it.name.as_str(), it.depth, it.start, it.width)).collect();
        assert_eq!(boxes, [("main", 0, 0, 1000), ("a", 1, 100, 599), ("b", 1, 699, 300), ("x", 2, 100, 599)]);
    }
}
