/* The leaves of the known chain. MARKMARK is replaced in the built file with a fresh mark for each run. */
#include <stdint.h>

#define KNOWN(role) __attribute__((noinline)) selftest_MARKMARK_##role

typedef uint64_t leaf(uint64_t);

/* Each multiplication waits for the one before it, so every leaf takes the same time wherever it is placed.
 * The volatile gives it a frame of its own. */
#define LEAF(role)                                                            \
  static uint64_t KNOWN(role)(uint64_t state) {                               \
    volatile uint64_t kept = state;                                           \
    for (int i = 0; i < 30000; i++) state = state * 6364136223846793005u + 1; \
    return state + kept;                                                      \
  }

LEAF(major)
LEAF(middle)
LEAF(minor)

#define LEAVES {selftest_MARKMARK_major, selftest_MARKMARK_middle, selftest_MARKMARK_minor}
