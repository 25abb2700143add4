// The kernel's structures, cut down to the fields that we read. The loader finds their real offsets in BTF.
#pragma once
#include "bpf.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next, *prev;
};

struct ns_common {
    u32 inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    u32 level;
    struct upid numbers[1];
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    struct mm_struct *oom_mm;
};

struct vm_struct {
    unsigned long size;
    u32 nr_pages;
};

struct pt_regs {
    u64 unused;
};

struct sched_entity {
    u64 sum_exec_runtime;
};

struct task_struct {
    struct sched_entity se;
    u64 utime, stime;
    int exit_code;
    void *stack;
    struct vm_struct *stack_vm_area;
    int tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct signal_struct *signal;
    int in_no_kernel;
};

struct bpf_prog_aux {
    u32 id;
    char name[16];
};

struct bpf_prog {
    struct bpf_prog_aux *aux;
};

struct hrtimer {
    void *function;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
    u64 sample_period;
};

struct perf_event_attr {
    u64 config;
};

struct perf_event {
    struct list_head event_entry;
    struct perf_event_attr attr;
    struct hw_perf_event hw;
    struct perf_event *parent;
    int oncpu;
    struct task_struct *owner;
    struct bpf_prog *prog;
};

#pragma clang attribute pop

#define OFFSET(Type, field) __builtin_preserve_field_info(((Type *)0)->field, 0)
#define EXISTS(Type, field) __builtin_preserve_field_info(((Type *)0)->field, 2)
#define SIZE(Type) __builtin_preserve_type_info(*(Type *)0, 1)

// Helpers that came with Linux 5.15. The verifier does not look at a call that HAS rules out.
enum bpf_func_id { BPF_FUNC_get_attach_cookie = 174, BPF_FUNC_task_pt_regs };
#define HAS(helper) __builtin_preserve_enum_value(*(enum bpf_func_id *)BPF_FUNC_##helper, 0)

// Gives 0 where the memory cannot be read.
#define READ(place)                                          \
    ({                                                       \
        __typeof__(place) value_;                            \
        probe_read_kernel(&value_, sizeof value_, &(place)); \
        value_;                                              \
    })

// Set by the loader.
const volatile u32 OUR_PID_NAMESPACE;

enum { DEEPEST_NAMESPACE = 32 };

// The thread's id as the loader sees it, or 0 if it cannot see that thread.
// A global function, which takes only numbers, is verified once however many places call it.
__attribute__((noinline)) u32 our_number(u64 thread) {
    // aya skips relocation silently when it cannot parse the kernel's BTF. Make the verifier refuse that.
    if (EXISTS(struct task_struct, in_no_kernel))
        return ((u32(*)(void))0xbad)();

    struct pid *pid = READ(((struct task_struct *)thread)->thread_pid);
    u32 deepest = READ(pid->level);
    void *numbers = (void *)pid + OFFSET(struct pid, numbers);
    for (u32 level = 0; level <= DEEPEST_NAMESPACE; level++) {
        // Stops the compiler from merging the two limits into one, which Linux 6.1 takes for an endless loop.
        __asm__ volatile("" : "+r"(deepest));
        if (level > deepest)
            break;
        struct upid *number = numbers + level * sizeof(struct upid);
        struct pid_namespace *space = READ(number->ns);
        if (READ(space->ns.inum) == OUR_PID_NAMESPACE)
            return READ(number->nr);
    }
    return 0;
}

INLINE u32 tid_of(struct task_struct *task) {
    return our_number((u64)task);
}

INLINE u32 pid_of(struct task_struct *task) {
    return tid_of(READ(task->group_leader));
}

// The loader gives the offsets, so that one object serves every architecture.
INLINE u64 read_register(void *registers, u32 offset) {
    return READ(*(u64 *)(registers + offset));
}
