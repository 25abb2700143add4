//! The HIP backend, on its stand-in.
