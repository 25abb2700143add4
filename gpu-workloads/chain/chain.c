/* The known CPU call chain. It is in C because it is built twice, with and without frame pointers, each time under
 * another ENTRY. While it spins it calls nothing else, so every sample falls in a known function. */
#include <stddef.h>

#include "leaves.h"

/* Mirrored in src/cpu/chain.rs. */
struct spin {
  const volatile uint8_t *cue;
  uint8_t during;
  uint8_t warm_up;
  uint32_t depth;
  uint8_t large_frame;
  leaf *const *leaves;
  void (*entered)(const void *root, const void *context);
  const void *context;
  uint64_t leaf_calls[3];
};

LEAF(warm)

/* Leaves are drawn at random, so that no sampling period can fall in step with them. */
static uint64_t KNOWN(inner)(struct spin *spin) {
  static leaf *const own[] = LEAVES;
  leaf *const *leaves = spin->leaves ? spin->leaves : own;
  uint64_t dice = (uintptr_t)spin, state = 0;
  while (*spin->cue == spin->during) {
    dice = dice * 6364136223846793005u + 1;
    unsigned tenth = (dice >> 33) % 10, drawn = (tenth >= 6) + (tenth >= 9);
    state = (spin->warm_up ? selftest_MARKMARK_warm : leaves[drawn])(state);
    spin->leaf_calls[drawn]++;
  }
  return state;
}

static uint64_t KNOWN(deep)(struct spin *spin, uint32_t depth) {
  return depth > 1 ? selftest_MARKMARK_deep(spin, depth - 1) : selftest_MARKMARK_inner(spin);
}

/* A fixed size, since a variable one would need a frame pointer. */
static uint64_t KNOWN(large)(struct spin *spin) {
  volatile char frame[128 << 10];
  for (size_t i = sizeof frame; i > 0; i -= 4096) frame[i - 1] = 0;
  return selftest_MARKMARK_inner(spin) + frame[4095];
}

/* Without frame pointers their register may still hold a caller's, by which a walker would jump to the root. */
#if defined WITHOUT_FRAME_POINTERS && defined __x86_64__
#define CLEAR_FRAME_POINTER() __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp")
#elif defined WITHOUT_FRAME_POINTERS && defined __aarch64__
#define CLEAR_FRAME_POINTER() __asm__ volatile("mov x29, xzr" ::: "x29")
#else
#define CLEAR_FRAME_POINTER()
#endif

static uint64_t KNOWN(outer)(struct spin *spin) {
  CLEAR_FRAME_POINTER();
  if (spin->large_frame) return selftest_MARKMARK_large(spin);
  return spin->depth ? selftest_MARKMARK_deep(spin, spin->depth) : selftest_MARKMARK_inner(spin);
}

/* Its return address is at the top of its frame on x86-64, and a few words below that on arm64. */
static uint64_t KNOWN(root)(struct spin *spin) {
  void *const volatile *top = __builtin_dwarf_cfa();
  const void *slot = NULL;
  for (int below = 16; below > 0; below--)
    if (top[-below] == __builtin_return_address(0)) slot = (const void *)(top - below);
  spin->entered(slot, spin->context);
  return selftest_MARKMARK_outer(spin);
}

uint64_t ENTRY(struct spin *spin) { return selftest_MARKMARK_root(spin); }
