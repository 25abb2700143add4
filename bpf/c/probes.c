// One object holds every probe, so that the kernel's BTF is parsed once.
#include "life.h"
#include "returns.h"
#include "ticks.h"
