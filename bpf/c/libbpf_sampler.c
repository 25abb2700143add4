// The programs of examples/libbpf_sampler.rs. They leave the unwinding to the kernel.
#include "bpf.h"

enum { USER_STACK = 1 << 8 };

struct stack {
    u64 ticks;
    u64 frames[127];
};

MAP(last_stack, PERCPU_ARRAY, u32, struct stack, 1);

SECTION("perf_event") int unwind(void *context) {
    struct stack *stack = only_entry(&last_stack);
    if (stack) {
        stack->ticks++;
        get_stack(context, stack->frames, sizeof stack->frames, USER_STACK);
    }
    return 0;
}

SECTION("perf_event") int idle(void *context) {
    struct stack *stack = only_entry(&last_stack);
    if (stack)
        stack->ticks++;
    return 0;
}
