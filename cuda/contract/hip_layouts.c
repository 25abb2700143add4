/* The numbers that the workload and the stand-in take from AMD's headers. It compiles only if they are right. */
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <stddef.h>

#define HOLDS(claim) _Static_assert(claim, #claim)

HOLDS(sizeof(hipDeviceProp_tR0600) == 256 + 16 + 888 + 256 + 56);
HOLDS(offsetof(hipDeviceProp_tR0600, name) == 0);
HOLDS(offsetof(hipDeviceProp_tR0600, uuid) == 256);
HOLDS(offsetof(hipDeviceProp_tR0600, gcnArchName) == 256 + 16 + 888);
HOLDS(hipDeviceAttributeWallClockRate == 10017);
HOLDS(hipStreamCaptureModeThreadLocal == 1 && hipStreamCaptureModeRelaxed == 2);
HOLDS(hipStreamNonBlocking == 1);
HOLDS(hipGraphInstantiateFlagAutoFreeOnLaunch == 1 && hipGraphInstantiateFlagUseNodePriority == 8);
