// Follows a process and all that descend from it: each fork, each exec, and the end of each thread.
#include "kernel.h"
#include "log.h"

enum { FORKED, EXECUTED, THREAD_ENDED, LAST_THREAD_ENDED };

struct event {
    u32 kind, pid, parent_pid;
    // Its pids on the node, and in its own PID namespace.
    u32 node_pid, own_pid;
    int wait_status;
    u64 was_oom_killed;
    u64 at_ns, cpu_ns, user_ns, system_ns;
    char name[16];
};

// src/family.rs takes out those that have ended, since two threads may both seem to be the last.
MAP(family_pids, HASH, u32, u8, 32768);
MAP(family_missed, PERCPU_ARRAY, u32, u64, 1);
RING(family_events, 4 << 20);

INLINE void miss(u32 pid) {
    u64 *missed = only_entry(&family_missed);
    if (missed && !(*missed)++)
        LOG(WARN, "no room for an event of pid ", pid);
}

INLINE u32 own_pid_of(struct task_struct *task) {
    struct task_struct *leader = READ(task->group_leader);
    struct pid *pid = READ(leader->thread_pid);
    struct upid *number = (void *)pid + OFFSET(struct pid, numbers) + READ(pid->level) * sizeof(struct upid);
    return READ(number->nr);
}

INLINE void report(struct task_struct *task, u32 kind, u32 pid, u32 parent_pid) {
    struct event *event = ringbuf_reserve(&family_events, sizeof *event, 0);
    if (!event) {
        miss(pid);
        return;
    }
    struct signal_struct *process = READ(task->signal);
    event->kind = kind;
    event->pid = pid;
    event->parent_pid = parent_pid;
    event->node_pid = READ(task->tgid);
    event->own_pid = own_pid_of(task);
    event->wait_status = READ(task->exit_code);
    event->was_oom_killed = READ(process->oom_mm) != 0;
    event->at_ns = ktime_get_ns();
    event->cpu_ns = READ(task->se.sum_exec_runtime);
    event->user_ns = READ(task->utime);
    event->system_ns = READ(task->stime);
    probe_read_kernel(event->name, sizeof event->name, &task->comm);
    ringbuf_submit(event, NO_WAKEUP);
}

SECTION("raw_tp/sched_process_fork") int family_fork(struct task_struct **arguments) {
    struct task_struct *parent = arguments[0], *child = arguments[1];
    if (READ(parent->tgid) == READ(child->tgid))
        return 0;
    u32 parent_pid = pid_of(parent), pid = pid_of(child);
    u8 member = 1;
    if (!map_lookup_elem(&family_pids, &parent_pid))
        map_delete_elem(&family_pids, &pid); // A stranger may get the pid of a member that has just ended.
    else if (map_update_elem(&family_pids, &pid, &member, 0))
        miss(pid);
    else
        report(child, FORKED, pid, parent_pid);
    return 0;
}

SECTION("raw_tp/sched_process_exec") int family_exec(struct task_struct **arguments) {
    u32 pid = pid_of(arguments[0]);
    if (map_lookup_elem(&family_pids, &pid))
        report(arguments[0], EXECUTED, pid, 0);
    return 0;
}

SECTION("raw_tp/sched_process_exit") int family_exit(struct task_struct **arguments) {
    struct task_struct *task = arguments[0];
    u32 pid = pid_of(task);
    if (!map_lookup_elem(&family_pids, &pid))
        return 0;
    struct signal_struct *process = READ(task->signal);
    report(task, READ(process->live.counter) ? THREAD_ENDED : LAST_THREAD_ENDED, pid, 0);
    return 0;
}
