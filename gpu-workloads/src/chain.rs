//! The known call chain: every kernel is launched under these frames, in this order.

use std::hint::black_box;

macro_rules! frame {
    ($name:ident, $callee:expr) => {
        #[unsafe(no_mangle)]
        #[inline(never)]
        pub fn $name(work: &mut dyn FnMut()) {
            $callee(black_box(work));
            // Keeps the call from becoming a jump, and this function from being merged with its like.
            black_box(stringify!($name));
        }
    };
}

frame!(selftest_gpu_root, selftest_gpu_outer);
frame!(selftest_gpu_outer, selftest_gpu_inner);
frame!(selftest_gpu_inner, |work: &mut dyn FnMut()| work());
