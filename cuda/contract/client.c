/* Checks the parts of NVIDIA's contract that selftest relies on, through NVIDIA's own headers.
 * It runs unchanged on the simulator and on a GPU; where the two differ, the simulator is wrong.
 *
 * Usage: client KERNELS.ptx tracing|sampling
 * Exit status: 0 if all held, 1 if something did not, 35 if PC sampling was refused for lack of privileges. */
#include <cuda.h>
#include <cupti.h>
#include <cupti_pcsampling.h>
#include <cupti_profiler_target.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if CUDA_VERSION >= 13000
typedef CUpti_ActivityKernel10 KernelRecord;
#else
typedef CUpti_ActivityKernel9 KernelRecord;
#endif

#include "layouts.h"

static int failures;

static void expect(const char *what, long long got, long long wanted) {
  failures += got != wanted;
  if (got == wanted) printf("ok      %s\n", what);
  else printf("FAILED  %s: got %lld, wanted %lld\n", what, got, wanted);
}
#define EXPECT(expression, wanted) expect(#expression, (long long)(expression), wanted)
#define OK(call) EXPECT(call, 0)
#define HOLDS(condition) EXPECT(condition, 1)

static CUcontext context;
static CUstream stream;
static CUfunction tick, spin;
static CUdeviceptr counter;

static CUresult launch(CUfunction function, unsigned blocks, unsigned threads, unsigned long long length_ns) {
  void *arguments[] = {&counter, &length_ns};
  return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, NULL);
}

/* The device's count since the last call. */
static unsigned long long executed(void) {
  unsigned long long count = -1;
  cuCtxSynchronize();
  cuMemcpyDtoH(&count, counter, sizeof count);
  cuMemsetD8(counter, 0, sizeof count);
  cuCtxSynchronize();
  return count;
}

static struct {
  int entries, exits, graph_launches, contexts, named;
  unsigned grid;
  uint32_t correlation_id;
} seen;

static void CUPTIAPI on_callback(void *userdata, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
  const CUpti_CallbackData *call = data;
  if (userdata != &seen) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    seen.contexts += id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED && ((const CUpti_ResourceData *)data)->context;
  } else if (id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch) {
    seen.graph_launches += call->callbackSite == CUPTI_API_ENTER;
  } else if (call->callbackSite == CUPTI_API_ENTER) {
    seen.entries++;
    seen.named = !strcmp(call->functionName, "cuLaunchKernel") && call->symbolName && !strcmp(call->symbolName, "selftest_tick");
    seen.grid = ((const cuLaunchKernel_params *)call->functionParams)->gridDimX;
    seen.correlation_id = *call->correlationData = call->correlationId;
  } else {
    seen.exits += *call->correlationData == call->correlationId && *(CUresult *)call->functionReturnValue == CUDA_SUCCESS;
  }
}

static atomic_int declining, records, graph_records, misaligned, end_of_buffer;
static KernelRecord last;

static void CUPTIAPI on_requested(uint8_t **buffer, size_t *size, size_t *most_records) {
  *size = declining ? 0 : 64 << 10;
  *buffer = declining ? NULL : calloc(2, *size); /* The spare half is for reading a newer, longer record type. */
  *most_records = 0;
}

static void CUPTIAPI on_completed(CUcontext unused, uint32_t stream_id, uint8_t *buffer, size_t size, size_t valid) {
  (void)unused, (void)stream_id, (void)size;
  CUpti_Activity *record = NULL;
  while (valid && (end_of_buffer = cuptiActivityGetNextRecord(buffer, valid, &record)) == CUPTI_SUCCESS) {
    misaligned += (uintptr_t)record % 8 != 0;
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    last = *(KernelRecord *)record;
    graph_records += last.graphId != 0;
    records++;
  }
  free(buffer);
}

/* The kernel records since the last call. */
static int flushed(void) {
  cuCtxSynchronize();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  return atomic_exchange(&records, 0);
}

static CUpti_SubscriberHandle start(void) {
  CUpti_SubscriberHandle subscriber = NULL, second;
  CUdevice device;
  CUdeviceptr unused;
  int count = 0;
  EXPECT(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
  EXPECT(cuInit(1), CUDA_ERROR_INVALID_VALUE);
  OK(cuInit(0));
  OK(cuDeviceGetCount(&count));
  EXPECT(cuDeviceGet(&device, count), CUDA_ERROR_INVALID_DEVICE);
  EXPECT(cuMemAlloc(&unused, 8), CUDA_ERROR_INVALID_CONTEXT);

  OK(cuptiSubscribe(&subscriber, on_callback, &seen));
  EXPECT(cuptiSubscribe(&second, on_callback, NULL), CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED));
  EXPECT(cuptiActivityFlushAll(0), CUPTI_ERROR_INVALID_OPERATION);
  EXPECT(cuptiActivityRegisterCallbacks(NULL, on_completed), CUPTI_ERROR_INVALID_PARAMETER);
  OK(cuptiActivityRegisterCallbacks(on_requested, on_completed));
  OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));

  OK(cuDeviceGet(&device, 0));
  OK(cuDevicePrimaryCtxRetain(&context, device));
  OK(cuCtxSetCurrent(context));
  EXPECT(seen.contexts, 1);
  return subscriber;
}

static void load(const char *path) {
  static char ptx[1 << 16];
  CUmodule module = NULL;
  CUfunction absent;
  FILE *file = fopen(path, "r");
  HOLDS(file && fread(ptx, 1, sizeof ptx - 1, file) > 0);
  OK(cuModuleLoadData(&module, ptx));
  OK(cuModuleGetFunction(&tick, module, "selftest_tick"));
  OK(cuModuleGetFunction(&spin, module, "selftest_spin"));
  EXPECT(cuModuleGetFunction(&absent, module, "absent"), CUDA_ERROR_NOT_FOUND);
  OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  OK(cuMemAlloc(&counter, 8));
  executed();

  CUdeviceptr block = 0;
  size_t before = 0, after = 0, total = 0;
  OK(cuMemGetInfo(&before, &total));
  OK(cuMemAlloc(&block, 64 << 20));
  OK(cuMemGetInfo(&after, &total));
  HOLDS(before <= total && before >= after + (64 << 20));
  OK(cuMemFree(block));
}

static void check_launches(CUpti_SubscriberHandle subscriber) {
  EXPECT(launch(tick, 0, 1, 0), CUDA_ERROR_INVALID_VALUE);
  flushed();
  EXPECT(seen.entries, 0);
  OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
  OK(launch(tick, 2, 4, 0));
  EXPECT(executed(), 8);
  HOLDS(seen.entries == 1 && seen.exits == 1 && seen.named && seen.grid == 2);
  EXPECT(records, 0); /* A buffer that is not full waits for a flush. */
  EXPECT(flushed(), 1);
  HOLDS(last.name && !strcmp(last.name, "selftest_tick") && last.gridX == 2 && last.blockX == 4);
  HOLDS(last.start > 0 && last.end >= last.start && last.correlationId == seen.correlation_id);
  EXPECT(end_of_buffer, CUPTI_ERROR_MAX_LIMIT_REACHED);

  uint64_t returned_at = 0;
  OK(launch(spin, 1, 1, 500000000));
  OK(cuptiGetTimestamp(&returned_at));
  EXPECT(flushed(), 1);
  HOLDS(last.end - last.start >= 490000000);
  HOLDS(returned_at < last.end); /* A launch does not wait for its kernel. */

  for (int i = 0; i < 5000; i++) launch(tick, 1, 1, 0);
  EXPECT(executed(), 5001);
  for (int waited = 0; waited < 500 && !records; waited++) usleep(10000);
  HOLDS(records > 0); /* Full buffers come back by themselves. */
  EXPECT(flushed(), 5000);
  EXPECT(misaligned, 0);
}

static void check_graphs(CUpti_SubscriberHandle subscriber) {
  CUgraph graph = NULL;
  CUgraphExec executable = NULL;
  OK(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch));
  OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  for (int i = 0; i < 3; i++) launch(tick, 1, 1, 0);
  OK(cuStreamEndCapture(stream, &graph));
  OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  OK(cuGraphDestroy(graph));
  EXPECT(executed(), 0);

  int entries = seen.entries;
  OK(cuGraphLaunch(executable, stream));
  OK(cuGraphLaunch(executable, stream));
  EXPECT(executed(), 6);
  HOLDS(seen.graph_launches == 2 && seen.entries == entries);
  EXPECT(flushed(), 6);
  EXPECT(graph_records, 6);
}

static void check_losses(CUpti_SubscriberHandle subscriber) {
  size_t dropped = 0;
  declining = 1;
  for (int i = 0; i < 10; i++) launch(tick, 1, 1, 0);
  EXPECT(flushed(), 0);
  OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
  HOLDS(dropped >= 10);
  OK(cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped));
  EXPECT(dropped, 0);

  OK(cuptiUnsubscribe(subscriber));
  OK(cuptiSubscribe(&subscriber, on_callback, NULL));
}

static CUpti_PCSamplingData pc_buffer(size_t reasons) {
  CUpti_PCSamplingData data = {.size = sizeof data, .collectNumPcs = 512};
  data.pPcData = calloc(data.collectNumPcs, sizeof *data.pPcData);
  for (size_t i = 0; i < data.collectNumPcs; i++) {
    data.pPcData[i].size = sizeof *data.pPcData;
    data.pPcData[i].stallReason = calloc(reasons, sizeof(CUpti_PCSamplingStallReason));
  }
  return data;
}

static unsigned long long samples_in_spin(const CUpti_PCSamplingData *data) {
  unsigned long long samples = 0;
  for (const CUpti_PCSamplingPCData *pc = data->pPcData; pc < data->pPcData + data->totalNumPcs; pc++)
    for (size_t i = 0; i < pc->stallReasonCount && !strcmp(pc->functionName, "selftest_spin"); i++)
      samples += pc->stallReason[i].samples;
  return samples;
}

#define PARAMS(type, ...) (&(CUpti_PCSampling##type){.size = CUpti_PCSampling##type##Size, .ctx = context, __VA_ARGS__})
#define ATTRIBUTE(name) CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name

/* Continuous sampling together with kernel records, as the reference library does it. */
static int check_sampling(const char *path) {
  CUptiResult started = cuptiProfilerInitialize(
      &(CUpti_Profiler_Initialize_Params){.structSize = CUpti_Profiler_Initialize_Params_STRUCT_SIZE});
  if (started == CUPTI_SUCCESS) started = cuptiPCSamplingEnable(PARAMS(EnableParams));
  if (started == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) return started;
  OK(started);
  CUpti_Profiler_DeviceSupported_Params support = {
      .structSize = CUpti_Profiler_DeviceSupported_Params_STRUCT_SIZE, .api = CUPTI_PROFILER_PC_SAMPLING};
  OK(cuptiProfilerDeviceSupported(&support));
  EXPECT(support.isSupported, CUPTI_PROFILER_CONFIGURATION_SUPPORTED);

  size_t reasons = 0;
  OK(cuptiPCSamplingGetNumStallReasons(PARAMS(GetNumStallReasonsParams, .numStallReasons = &reasons)));
  HOLDS(reasons > 0);
  CUpti_PCSamplingData configured = pc_buffer(reasons), fetched = pc_buffer(reasons);
  CUpti_PCSamplingConfigurationInfo settings[] = {
      {.attributeType = ATTRIBUTE(COLLECTION_MODE),
       .attributeData.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}},
      {.attributeType = ATTRIBUTE(SAMPLING_DATA_BUFFER), .attributeData.samplingDataBufferData = {&configured}},
  };
  OK(cuptiPCSamplingSetConfigurationAttribute(
      PARAMS(ConfigurationInfoParams, .numAttributes = 2, .pPCSamplingConfigurationInfo = settings)));
  EXPECT(cuptiPCSamplingStart(PARAMS(StartParams)), CUPTI_ERROR_INVALID_OPERATION);

  load(path);
  for (int i = 0; i < 100; i++) launch(spin, 1, 1, 1000000);
  EXPECT(flushed(), 100);
  OK(cuptiPCSamplingGetData(PARAMS(GetDataParams, .pcSamplingData = &fetched)));
  OK(cuptiPCSamplingDisable(PARAMS(DisableParams)));
  HOLDS(samples_in_spin(&fetched) + samples_in_spin(&configured) > 0);
  EXPECT(cuptiPCSamplingGetData(PARAMS(GetDataParams, .pcSamplingData = &fetched)), CUPTI_ERROR_INVALID_OPERATION);
  return failures > 0;
}

int main(int count, char **arguments) {
  if (count != 3) return fputs("usage: client KERNELS.ptx tracing|sampling\n", stderr), 2;
  setvbuf(stdout, NULL, _IOLBF, 0);
  CUpti_SubscriberHandle subscriber = start();
  if (!context) return 1;
  if (!strcmp(arguments[2], "sampling")) return check_sampling(arguments[1]);
  load(arguments[1]);
  check_launches(subscriber);
  check_graphs(subscriber);
  check_losses(subscriber);
  return failures > 0;
}
