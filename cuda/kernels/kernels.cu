/* After a change, run ci/ptx to rebuild kernels.ptx. */
#include "device.h"

/* As close to empty as a kernel can be while it proves that it ran. */
KERNEL selftest_tick(u64 *executed) { increment(executed); }

/* Stays on the device for a chosen time, so that PC samples can fall in it. */
KERNEL selftest_spin(u64 *executed, u64 length_ns) {
  u64 start = now_ns();
  while (now_ns() - start < length_ns) {
  }
  increment(executed);
}
