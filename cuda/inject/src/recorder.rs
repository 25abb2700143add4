//! The reference profiler: it subscribes, counts, and on request samples PCs.

use std::ffi::c_void;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::Duration;

use cudarc::cupti::sys::CUpti_CallbackDomain::{
    CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CB_DOMAIN_STATE,
};
use cudarc::cupti::sys::CUpti_CallbackIdResource::{
    CUPTI_CBID_RESOURCE_CONTEXT_CREATED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING,
};
use cudarc::cupti::sys::CUpti_driver_api_trace_cbid::{
    CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
    CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
};
use cudarc::cupti::sys::{
    CUpti_ActivityKind, CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_SubscriberHandle,
};
use cudarc::driver::sys::CUcontext;
use selftest_protocol::counters::{Counter, SharedCounters};
use selftest_protocol::injection::{Fault, Recording, Severity, counters_path};

use crate::buffer_pool::BufferPool;
use crate::choice::{self, Subscription};
use crate::cupti::{Cupti, Status};
use crate::host::guard;
use crate::outbox::Outbox;
use crate::pc_sampling::{self, PcSampler};
use crate::{activity, faults, notices};

/// Records and PC samples are collected this often, so that an agent's queue is filled evenly.
const COLLECT_EVERY: Duration = Duration::from_millis(50);
const EXTENDED_LAUNCH: u32 = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx as u32;

static RECORDER: OnceLock<Recorder> = OnceLock::new();

struct Recorder {
    cupti: Cupti,
    counters: SharedCounters,
    recording: &'static Recording,
    pool: BufferPool,
    outbox: Option<Outbox>,
    /// The handle of the newest context, or 0.
    context: AtomicUsize,
    sampler: Mutex<Option<PcSampler>>,
    /// The next launch call to return is to fetch the PC samples.
    fetch_due: AtomicBool,
    /// Held during a flush, so that the one at exit comes last.
    flushing: Mutex<()>,
    /// The process is exiting, or CUPTI has shut itself down.
    finished: AtomicBool,
    pid: u32,
}

pub fn start(folder: &'static Path, recording: &'static Recording) -> Option<()> {
    let pid = std::process::id();
    let counters = SharedCounters::create(&counters_path(folder, pid)).ok()?;
    let pool = BufferPool::new(recording.records_per_buffer).ok()?;
    let Subscription { cupti, subscriber } = choice::subscribe(recording, on_callback)?;
    if recording.has(Fault::InitFails) || recording.has(Fault::NoSubscribe) {
        // SAFETY: the subscriber is the one that we have just been given.
        let _ = unsafe { cupti.cuptiUnsubscribe(subscriber) };
        return if recording.has(Fault::InitFails) { None } else { Some(()) };
    }
    if recording.pc_sampling {
        pc_sampling::load_helpers(&cupti);
    }
    let recorder = RECORDER.get_or_init(|| Recorder {
        cupti,
        counters,
        recording,
        pool,
        outbox: Outbox::open(folder),
        context: AtomicUsize::new(0),
        sampler: Mutex::default(),
        fetch_due: AtomicBool::new(false),
        flushing: Mutex::default(),
        finished: AtomicBool::new(false),
        pid,
    });

    // CUPTI now holds pointers into this library, so a failure is only noted: returning 0 would unload it.
    if recorder.enable(subscriber).is_ok() {
        let _ = thread::Builder::new()
            .name("selftest-flush".into())
            .spawn(|| recorder.collect_until_finished(folder));
        // SAFETY: the handler is a plain function of this library.
        unsafe { libc::atexit(on_exit) };
    }
    Some(())
}

/// Gives up after two seconds, so that a thread that is stuck cannot hold the host.
fn lock_or_give_up<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    for _ in 0..2000 {
        if let Ok(guard) = mutex.try_lock() {
            return Some(guard);
        }
        thread::sleep(Duration::from_millis(1));
    }
    None
}

impl Recorder {
    fn enable(&self, subscriber: CUpti_SubscriberHandle) -> Status {
        let mut callbacks = vec![
            (CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel as u32),
            (CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch as u32),
            (CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED as u32),
            (CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING as u32),
        ];
        if !self.recording.has(Fault::MissLaunchEx) {
            callbacks.push((CUPTI_CB_DOMAIN_DRIVER_API, EXTENDED_LAUNCH));
        }
        if let Some(buffers) = self.recording.device_buffers {
            self.cupti.limit_device_buffers(buffers as usize)?;
        }
        // SAFETY: the subscriber is ours, and the callbacks have the types that CUPTI expects.
        unsafe {
            // The first CUPTIs of CUDA 12 do not have this domain, and work without it.
            let _ = self.cupti.cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_STATE);
            for (domain, id) in callbacks {
                self.cupti.cuptiEnableCallback(1, subscriber, domain, id)?;
            }
            self.cupti.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed)?;
            self.cupti.cuptiActivityEnable(CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        }
    }

    fn collect_until_finished(&self, folder: &Path) {
        let (mut launches_before, mut samples_before) = (0, 0);
        loop {
            thread::sleep(COLLECT_EVERY);
            let Some(_flushing) = lock_or_give_up(&self.flushing) else { continue };
            if self.finished.load(Ordering::Relaxed) {
                return;
            }
            self.fetch_due.store(self.recording.pc_sampling, Ordering::Relaxed);
            let _ = self.cupti.flush(false);

            let samples = self.counters.get(Counter::PcSamplesInKernel);
            if let Some(outbox) = &self.outbox
                && samples > samples_before
            {
                outbox.send_pc_samples(samples - samples_before);
            }
            samples_before = samples;

            let launches = self.counters.get(Counter::LaunchCallbacks);
            let context = self.context.load(Ordering::Relaxed);
            faults::leak_on_gpu(&self.recording.faults, context, launches - launches_before);
            launches_before = launches;
            faults::look_for_agent(&self.recording.faults, folder);
        }
    }

    #[inline]
    fn launch_begins(&self, id: u32) {
        let earlier = self.counters.add(Counter::LaunchCallbacks, 1);
        if id == EXTENDED_LAUNCH {
            self.counters.add(Counter::ExtendedLaunchCallbacks, 1);
        }
        faults::on_launch(&self.recording.faults, earlier);
    }

    #[inline]
    fn launch_ends(&self) {
        if self.fetch_due.load(Ordering::Relaxed)
            && self.fetch_due.swap(false, Ordering::Relaxed)
            && let Ok(mut sampler) = self.sampler.try_lock()
            && let Some(sampler) = sampler.as_mut()
        {
            sampler.fetch(&self.cupti, &self.counters);
        }
    }

    /// Only one context on a GPU can be sampled, so it is the first.
    fn context_created(&self, context: CUcontext) {
        self.context.store(context.addr(), Ordering::Relaxed);
        if self.recording.pc_sampling
            && let Some(mut sampler) = lock_or_give_up(&self.sampler)
            && sampler.is_none()
        {
            *sampler = PcSampler::start(&self.cupti, context, self.recording.has(Fault::DropPcSamples));
        }
    }

    fn stop_sampling_if(&self, is_it: impl FnOnce(&mut PcSampler) -> bool) {
        let sampler = lock_or_give_up(&self.sampler).and_then(|mut sampler| sampler.take_if(is_it));
        if let Some(sampler) = sampler {
            sampler.finish(&self.cupti, &self.counters);
        }
    }

    fn finish(&self) {
        let _flushing = lock_or_give_up(&self.flushing);
        if self.finished.swap(true, Ordering::Relaxed) {
            return;
        }
        self.stop_sampling_if(|_| true);
        let _ = self.cupti.flush(true);
        activity::count_dropped(&self.cupti, &self.counters);
    }
}

fn with_recorder(body: impl FnOnce(&Recorder)) {
    guard(|| RECORDER.get().map(body));
}

unsafe extern "C" fn on_callback(_userdata: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    with_recorder(|recorder| {
        if domain == CUPTI_CB_DOMAIN_DRIVER_API as u32 {
            // SAFETY: this is the data of every callback in this domain.
            let site = unsafe { (*data.cast::<CUpti_CallbackData>()).callbackSite };
            if site == CUpti_ApiCallbackSite::CUPTI_API_ENTER {
                recorder.launch_begins(id);
            } else {
                recorder.launch_ends();
            }
        } else if domain == CUPTI_CB_DOMAIN_RESOURCE as u32 {
            // SAFETY: the data is a CUpti_ResourceData, which starts with the context.
            let context = unsafe { data.cast::<CUcontext>().read() };
            if id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED as u32 {
                recorder.context_created(context);
            } else {
                recorder.stop_sampling_if(|sampler| sampler.context == context);
            }
        } else if domain == CUPTI_CB_DOMAIN_STATE as u32 {
            // SAFETY: the data is that of a callback in the state domain.
            if unsafe { notices::record(id, data) } == Some(Severity::Fatal) {
                recorder.finished.store(true, Ordering::Relaxed);
            }
        }
    });
}

unsafe extern "C" fn on_buffer_requested(buffer: *mut *mut u8, size: *mut usize, most_records: *mut usize) {
    with_recorder(|recorder| {
        // SAFETY: CUPTI passes three valid places.
        unsafe {
            *buffer = recorder.pool.lend();
            *size = recorder.pool.buffer_bytes;
            *most_records = recorder.recording.records_per_buffer.unwrap_or(0) as usize;
        }
    });
}

unsafe extern "C" fn on_buffer_completed(
    _context: *mut c_void,
    _stream: u32,
    buffer: *mut u8,
    _size: usize,
    valid: usize,
) {
    with_recorder(|recorder| {
        // SAFETY: CUPTI has just given this buffer back, with `valid` bytes of records.
        let kept = unsafe {
            activity::count_records(&recorder.cupti, &recorder.counters, recorder.recording, buffer, valid)
        };
        // SAFETY: it is a buffer that we lent, and its records have been read.
        unsafe { recorder.pool.take_back(buffer) };
        recorder.outbox.iter().for_each(|outbox| outbox.send_kernels(kept));
        activity::count_dropped(&recorder.cupti, &recorder.counters);
    });
}

extern "C" fn on_exit() {
    // A forked child inherits the handler, but none of CUPTI's threads.
    with_recorder(|recorder| {
        if recorder.pid == std::process::id() {
            faults::on_exit();
            recorder.finish();
        }
    });
}
