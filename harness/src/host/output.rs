//! Reads a profiler's output file, through the profiler's own converter where the format needs one.
