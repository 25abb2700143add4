// Reports exec, exit and OOM kill. The last two may be reported more than once; src/life.rs drops the repeats.
#pragma once
#include "kernel.h"
#include "log.h"

enum { EXEC, EXIT, OOM_KILL };

MAP(life_pids, HASH, u32, u8, 1024);
RING(life_events, 64 << 10);

INLINE void report(struct task_struct *task, u32 kind) {
    u32 event[2] = {pid_of(task), kind};
    if (map_lookup_elem(&life_pids, &event[0]) && ringbuf_output(&life_events, event, sizeof event, NO_WAKEUP))
        LOG(WARN, "no room for an event of pid ", event[0]);
}

SECTION("raw_tp/sched_process_exec") int life_exec(struct task_struct **arguments) {
    report(arguments[0], EXEC);
    return 0;
}

SECTION("raw_tp/sched_process_exit") int life_exit(struct task_struct **arguments) {
    struct task_struct *task = arguments[0];
    struct signal_struct *process = READ(task->signal);
    if (READ(process->live.counter))
        return 0;
    if (READ(process->oom_mm))
        report(task, OOM_KILL);
    report(task, EXIT);
    return 0;
}

// Older kernels pass a pid of the initial namespace, which we cannot translate. There life_exit reports the
// kill. It cannot do so alone on newer ones, where a victim may reach its exit before it is marked.
SECTION("raw_tp/mark_victim") int life_oom_kill(u64 *arguments) {
    u64 victim = arguments[0];
    if (victim >> 32)
        report((struct task_struct *)victim, OOM_KILL);
    return 0;
}
