"""As much of PyTorch as the GPU workload uses, on the stand-in driver. Each operation launches one kernel.

It tests the workload's account of itself, and says nothing of what PyTorch really launches.
"""

import ctypes
import os
from types import SimpleNamespace

__version__ = "0.0+stand-in"
version = SimpleNamespace(cuda="12.0", hip=None)
int64 = None
driver = ctypes.CDLL("libcuda.so.1")
kernel, counter = ctypes.c_void_p(), ctypes.c_uint64()


def call(name, *arguments):
    if getattr(driver, name)(*arguments) != 0:
        raise RuntimeError(name)


def set_device(index):
    context, module = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), index)
    call("cuCtxSetCurrent", context)
    with open(os.environ["STAND_IN_PTX"], "rb") as ptx:
        call("cuModuleLoadData", ctypes.byref(module), ptx.read())
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"selftest_tick")
    call("cuMemAlloc_v2", ctypes.byref(counter), ctypes.c_size_t(8))


def mem_get_info():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value, total.value


PARAMETERS = (ctypes.c_void_p * 1)(ctypes.addressof(counter))


def mul(*_tensors, **_options):
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, PARAMETERS, None)


class Tensor:
    def __init__(self, *_shape, **_options):
        self.value = 0

    def to(self, _device):
        return self

    def add_(self, amount):
        self.value += amount
        mul()

    def item(self):
        cuda.synchronize()
        return self.value

    sub_ = mul_ = mul


def set_num_threads(_count):
    pass


zeros = tensor = Tensor
cuda = SimpleNamespace(
    set_device=set_device, mem_get_info=mem_get_info, synchronize=lambda: call("cuCtxSynchronize")
)
utils = SimpleNamespace(data=SimpleNamespace(DataLoader=lambda rows, **_options: rows))
