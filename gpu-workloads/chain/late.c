/* The same leaves, in a library that is loaded after the profiler has started. */
#include "leaves.h"

leaf *const selftest_late_leaves[] = LEAVES;
