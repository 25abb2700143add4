//! hiprtc. It compiles nothing: its code object names the kernels that the source defines with `KERNEL`.

use std::ffi::{c_char, c_int};
use std::sync::Mutex;

use selftest_sim_core::hooks::Handle;
use selftest_sim_core::node::amd_architecture;
use selftest_sim_core::{Held, Out, Text, into_handle, lock};

use crate::code_object::CodeObject;
use crate::runtime::Device;

const INVALID_INPUT: u32 = 3;
const INVALID_PROGRAM: u32 = 4;
const COMPILATION: u32 = 6;

struct Program {
    source: String,
    header_names: Vec<String>,
    /// The code, or the log. Like the real one's, the log has no terminator.
    outcome: Mutex<Result<Vec<u8>, String>>,
}

impl Program {
    fn compile(&self, options: &[String]) -> Result<Vec<u8>, String> {
        let target = match options.iter().find_map(|option| option.strip_prefix("--offload-arch=")) {
            None if Device::count() == 0 => return Err("error: no architecture, and no device to ask".into()),
            named => named.unwrap_or(amd_architecture()),
        };
        let after = |start| self.source.lines().filter_map(move |line| line.strip_prefix(start));
        let mut included = after("#include \"").map(|rest| rest.trim_end_matches('"'));
        if let Some(missing) = included.find(|name| !self.header_names.iter().any(|given| given == name)) {
            return Err(format!("fatal error: '{missing}' file not found"));
        }
        Ok(CodeObject::naming(target, after("KERNEL ").filter_map(|rest| rest.split('(').next())).0)
    }

    fn code(&self) -> Vec<u8> {
        lock(&self.outcome).clone().unwrap_or_default()
    }

    fn log(&self) -> Vec<u8> {
        lock(&self.outcome).clone().err().unwrap_or_default().into()
    }
}

/// # Safety
/// `texts` is null, or has `count` entries.
unsafe fn read_all(texts: *const Text, count: c_int) -> Result<Vec<String>, u32> {
    // SAFETY: the caller's promise.
    let read = |index| unsafe { texts.as_ref().and_then(|_| texts.add(index).read().read()) };
    usize::try_from(count).ok().and_then(|count| (0..count).map(read).collect()).ok_or(INVALID_INPUT)
}

/// # Safety
/// `place` is null, or has room for the bytes.
unsafe fn give(bytes: &[u8], place: *mut u8) -> Result<(), u32> {
    // SAFETY: the caller's promise.
    (!place.is_null()).then(|| unsafe { place.copy_from(bytes.as_ptr(), bytes.len()) }).ok_or(INVALID_INPUT)
}

macro_rules! hiprtc_api {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($arg: $type),*) -> u32 {
            let body = || -> Result<(), u32> { $body };
            body().err().unwrap_or(0)
        }
    )*};
}

hiprtc_api! {
    fn hiprtcCreateProgram(
        program: Out<Handle>,
        source: Text,
        _name: Text,
        count: c_int,
        headers: *const Text,
        header_names: *const Text,
    ) {
        program.set(0, INVALID_PROGRAM)?;
        // SAFETY: hiprtc requires `count` of each.
        let header_names = unsafe { read_all(headers, count).and(read_all(header_names, count)) }?;
        let source = source.read().filter(|source| !source.is_empty()).ok_or(INVALID_INPUT)?;
        program.set(into_handle(Program { source, header_names, outcome: Mutex::new(Ok(Vec::new())) }), INVALID_PROGRAM)
    }

    fn hiprtcCompileProgram(program: Held<Program>, count: c_int, options: *const Text) {
        let program = program.get().ok_or(INVALID_PROGRAM)?;
        let mut outcome = lock(&program.outcome);
        // SAFETY: hiprtc requires `count` options.
        *outcome = program.compile(&unsafe { read_all(options, count) }?);
        outcome.as_ref().map(drop).or(Err(COMPILATION))
    }

    fn hiprtcGetCodeSize(program: Held<Program>, bytes: Out<usize>) {
        bytes.set(program.get().ok_or(INVALID_PROGRAM)?.code().len(), INVALID_INPUT)
    }

    fn hiprtcGetCode(program: Held<Program>, code: *mut u8) {
        // SAFETY: the caller has asked for the size.
        unsafe { give(&program.get().ok_or(INVALID_PROGRAM)?.code(), code) }
    }

    fn hiprtcGetProgramLogSize(program: Held<Program>, bytes: Out<usize>) {
        bytes.set(program.get().ok_or(INVALID_PROGRAM)?.log().len(), INVALID_INPUT)
    }

    fn hiprtcGetProgramLog(program: Held<Program>, log: *mut u8) {
        // SAFETY: the caller has asked for the size.
        unsafe { give(&program.get().ok_or(INVALID_PROGRAM)?.log(), log) }
    }

    fn hiprtcDestroyProgram(program: Option<&Held<Program>>) {
        program.and_then(|program| program.destroy()).ok_or(INVALID_INPUT)
    }
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(result: u32) -> *const c_char {
    let name = match result {
        0 => c"HIPRTC_SUCCESS",
        INVALID_INPUT => c"HIPRTC_ERROR_INVALID_INPUT",
        INVALID_PROGRAM => c"HIPRTC_ERROR_INVALID_PROGRAM",
        COMPILATION => c"HIPRTC_ERROR_COMPILATION",
        _ => c"Invalid HIPRTC error code",
    };
    name.as_ptr()
}
