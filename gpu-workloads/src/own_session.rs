//! The workload's own use of CUPTI, in the order in which PyTorch's profiler makes its calls: it subscribes, asks for
//! the kernels' records for a while, and then flushes and turns them off.

use std::ffi::c_void;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use libloading::Library;
use selftest_protocol::loader::loaded_libraries;
use selftest_protocol::locate::candidates;
use selftest_protocol::workload::OwnSession;

const CONCURRENT_KERNEL: u32 = 10;
const FLUSH_FORCED: u32 = 1;
const BUFFER_WORDS: usize = 1 << 17;

type Callback = extern "C" fn(*mut c_void, u32, u32, *const c_void);
type Requested = extern "C" fn(&mut *mut u8, &mut usize, &mut usize);
type Completed = unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize);

struct Cupti {
    subscribe: unsafe extern "C" fn(&mut *mut c_void, Callback, *mut c_void) -> u32,
    register: unsafe extern "C" fn(Requested, Completed) -> u32,
    enable: unsafe extern "C" fn(u32) -> u32,
    disable: unsafe extern "C" fn(u32) -> u32,
    flush: unsafe extern "C" fn(u32) -> u32,
    next_record: unsafe extern "C" fn(*mut u8, usize, &mut *mut u32) -> u32,
}

static CUPTI: OnceLock<Option<Cupti>> = OnceLock::new();
static RECORDED: AtomicU64 = AtomicU64::new(0);
/// CUPTI may hand back a buffer that an earlier client lent it, so only those in here are freed.
static LENT: Mutex<Vec<Vec<u64>>> = Mutex::new(Vec::new());

/// CUPTI's one subscription. A session that cannot have it does not begin.
pub struct Subscription(&'static Cupti);

/// A session that is recording.
pub struct Session(&'static Cupti);

pub fn subscribe() -> Result<Subscription, OwnSession> {
    extern "C" fn ignore(_userdata: *mut c_void, _domain: u32, _id: u32, _data: *const c_void) {}

    let cupti = CUPTI.get_or_init(find).as_ref().ok_or(OwnSession::NoCupti)?;
    // SAFETY: the handle has a place to go, and no callback is ever enabled.
    check(unsafe { (cupti.subscribe)(&mut null_mut(), ignore, null_mut()) })?;
    Ok(Subscription(cupti))
}

impl Subscription {
    pub fn begin(self) -> Result<Session, OwnSession> {
        // SAFETY: the two callbacks have the types that CUPTI expects.
        unsafe {
            check((self.0.register)(on_requested, on_completed))?;
            check((self.0.enable)(CONCURRENT_KERNEL))?;
        }
        Ok(Session(self.0))
    }
}

impl Session {
    /// Call it once the device has run the `ran` kernels that were launched meanwhile.
    pub fn end(self, ran: u64) -> OwnSession {
        // SAFETY: both calls take only numbers.
        unsafe {
            (self.0.disable)(CONCURRENT_KERNEL);
            (self.0.flush)(FLUSH_FORCED);
        }
        OwnSession::Ended { ran, recorded: RECORDED.load(Ordering::Relaxed) }
    }
}

fn check(result: u32) -> Result<(), OwnSession> {
    if result == 0 { Ok(()) } else { Err(OwnSession::Refused(result)) }
}

/// The loader gives a framework the copy that is in the process already, if there is one.
fn find() -> Option<Cupti> {
    let mut paths = loaded_libraries();
    paths.retain(|path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libcupti.so"))
    });
    let mut version = 0;
    // SAFETY: the result has a place to go, and the driver need not have been started for this call.
    unsafe { cudarc::driver::sys::cuDriverGetVersion(&raw mut version) };
    paths.extend(candidates(version.cast_unsigned() / 1000, |name| std::env::var_os(name)));
    paths.into_iter().find_map(open)
}

fn open(path: PathBuf) -> Option<Cupti> {
    // SAFETY: the types are those of NVIDIA's header, and the library is never unloaded.
    unsafe {
        let library = Box::leak(Box::new(Library::new(path).ok()?));
        Some(Cupti {
            subscribe: *library.get(c"cuptiSubscribe").ok()?,
            register: *library.get(c"cuptiActivityRegisterCallbacks").ok()?,
            enable: *library.get(c"cuptiActivityEnable").ok()?,
            disable: *library.get(c"cuptiActivityDisable").ok()?,
            flush: *library.get(c"cuptiActivityFlushAll").ok()?,
            next_record: *library.get(c"cuptiActivityGetNextRecord").ok()?,
        })
    }
}

extern "C" fn on_requested(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    let mut words = vec![0_u64; BUFFER_WORDS];
    *buffer = words.as_mut_ptr().cast();
    *size = size_of_val(words.as_slice());
    *most_records = 0;
    LENT.lock().unwrap_or_else(PoisonError::into_inner).push(words);
}

unsafe extern "C" fn on_completed(
    _context: *mut c_void,
    _stream: u32,
    buffer: *mut u8,
    _size: usize,
    valid: usize,
) {
    let Some(Some(cupti)) = CUPTI.get() else { return };
    let mut record = null_mut();
    // SAFETY: CUPTI has filled the buffer with `valid` bytes of records, each of which starts with its kind.
    unsafe {
        while valid > 0 && (cupti.next_record)(buffer, valid, &mut record) == 0 {
            RECORDED.fetch_add(u64::from(record.read() == CONCURRENT_KERNEL), Ordering::Relaxed);
        }
    }
    LENT.lock()
        .unwrap_or_else(PoisonError::into_inner)
        .retain(|words| words.as_ptr().addr() != buffer.addr());
}
