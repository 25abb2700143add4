//! A stand-in for `libamdhip64` and `libhiprtc`, in one file as in ROCm 6, whose runtime holds the compiler too.
//! `docs/simulator.md` says which parts of AMD's contract it keeps.

#![allow(non_snake_case, reason = "the names are AMD's")]
#![allow(clippy::too_many_arguments, reason = "the signatures are AMD's")]

#[macro_use]
mod api;
mod code_object;
mod compiler;
mod device;
mod memory;
mod module;
mod runtime;
mod status;
mod stream;
mod tracer;
mod visible;
