//! Read-only looks at processes, logs and pods.
