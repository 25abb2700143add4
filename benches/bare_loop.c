/* The least that a program can do to launch kernels. It prints nanoseconds a launch.
 * Usage: bare_loop KERNELS.ptx */
#include <stdio.h>
#include <time.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuModuleLoadData(void **, const void *), cuModuleGetFunction(void **, void *, const char *);
int cuMemAlloc_v2(unsigned long long *, size_t), cuStreamCreate(void **, unsigned), cuStreamSynchronize(void *);
int cuLaunchKernel(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **);

int main(int count, char **arguments) {
  enum { LAUNCHES = 1000000 };
  static char ptx[1 << 16];
  void *context, *module, *tick, *stream;
  unsigned long long counter;
  FILE *file = count == 2 ? fopen(arguments[1], "r") : NULL;
  if (!file || !fread(ptx, 1, sizeof ptx - 1, file) || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
      cuCtxSetCurrent(context) || cuModuleLoadData(&module, ptx) || cuModuleGetFunction(&tick, module, "selftest_tick") ||
      cuMemAlloc_v2(&counter, 8) || cuStreamCreate(&stream, 1))
    return 1;

  void *parameters[] = {&counter};
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int i = 0; i < LAUNCHES; i++)
    if (cuLaunchKernel(tick, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL)) return 1;
  cuStreamSynchronize(stream);
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%f\n", ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / LAUNCHES);
}
