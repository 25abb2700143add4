// A process to watch. It obeys one command a line, answers each with a line of numbers, and ends with its input.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// Also built as a library, for these two.
int same(int value) { return value; }
int negated(int value) { return -value; }

static int in_kernel;

static void spin(void) {
    for (;;) {
        if (in_kernel)
            getppid();
#if defined NO_FRAME_POINTERS && defined __x86_64__
        __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
#elif defined NO_FRAME_POINTERS
        __asm__ volatile("mov x29, xzr" ::: "x29");
#endif
    }
}

static void descend(long calls) { calls ? descend(calls - 1) : spin(); }

// Answers with its pid, its tid, where its return address is, and that address.
static void *root(void *calls) {
    void **frame = __builtin_frame_address(0);
    dprintf(1, "%d %d %lu %lu\n", getpid(), gettid(), (unsigned long)(frame + 1), (unsigned long)frame[1]);
    descend((long)calls);
    return 0;
}

static void *nothing(void *unused) { return unused; }

int main(int count, char **arguments) {
    char line[512], command[16], symbol[16];
    long number;
    pthread_t thread;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dprintf(1, "%d\n", getpid());
    while (fgets(line, sizeof line, stdin) && sscanf(line, "%15s %ld %15s", command, &number, symbol) > 0) {
        if (!strcmp(command, "thread")) {
            pthread_create(&thread, 0, root, (void *)number);
        } else if (!strcmp(command, "fork") && !fork()) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            root((void *)number);
        } else if (!strcmp(command, "here")) {
            root((void *)number);
        } else if (!strcmp(command, "syscalls")) {
            dprintf(1, "%d\n", in_kernel = 1);
        } else if (!strcmp(command, "brief")) {
            pthread_create(&thread, 0, nothing, 0);
            dprintf(1, "%d\n", pthread_join(thread, 0));
        } else if (!strcmp(command, "call")) {
            int (*function)(int) = dlsym(dlopen(arguments[1], RTLD_NOW), symbol);
            dprintf(1, "%d\n", function(number));
        } else if (!strcmp(command, "exec")) {
            execv(arguments[0], arguments);
        } else if (!strcmp(command, "fill")) {
            for (; number > 0; number--)
                memset(malloc(1 << 20), 1, 1 << 20);
            return 0;
        }
    }
}
