"""Choosing the OpenGL back end. `python -m q2bench.envs.gl` prints the choice."""

import ctypes
import os
import subprocess
import sys
from typing import NamedTuple

from q2bench.errors import InputError

PROBE_SECONDS = 120
INSTALL_MESA = "sudo apt-get install -y libegl1 libegl-mesa0 libgl1 libgl1-mesa-dri"
SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast")
EGL_CUDA_DEVICE_NV = 0x323A
MAX_EGL_DEVICES = 128


class Backend(NamedTuple):
    name: str
    renderer: str

    @property
    def is_software(self) -> bool:
        return any(name in self.renderer.lower() for name in SOFTWARE_RENDERERS)


NO_RENDERING = Backend("off", "none")


def choose() -> Backend:
    """The first back end that draws a frame. Each is tried in its own process, since one can crash or hang."""
    chosen = os.environ.get("MUJOCO_GL")
    failures = []
    for name in [chosen] if chosen else ["egl", "osmesa", "glfw"]:
        command = [sys.executable, "-P", "-m", "q2bench.envs.gl_probe"]
        environment = os.environ | {"MUJOCO_GL": name, "PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            probe = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            failures.append(f"{name}: no frame in {PROBE_SECONDS} s")
            continue
        if probe.returncode == 0:
            return Backend(name, probe.stdout.strip().splitlines()[-1])
        failures.append(f"{name}: {(probe.stderr.strip() or 'crashed').splitlines()[-1]}")
    remedy = (
        "Unset MUJOCO_GL to let Q2Bench choose" if chosen else f"Install Mesa (on Debian or Ubuntu: {INSTALL_MESA})"
    )
    raise InputError("\n  ".join([f"OpenGL cannot draw a frame here. {remedy}.", *failures]))


def use(backend: Backend, threads: int, gpu: int | None = None) -> None:
    """Set this process up to render. dm_control reads these variables when it is imported."""
    os.environ["MUJOCO_GL"] = backend.name
    # The camera makes GL calls of its own, which must stay on the thread that holds the context.
    os.environ["DISABLE_RENDER_THREAD_OFFLOADING"] = "1"
    # Mesa would start a thread for every core in every run. 0 draws on the calling thread.
    os.environ.setdefault("LP_NUM_THREADS", str(threads if threads > 1 else 0))
    if backend.name == "egl" and gpu is not None and gpu in (numbers := cuda_numbers()):
        os.environ.setdefault("MUJOCO_EGL_DEVICE_ID", str(numbers.index(gpu)))


def cuda_numbers() -> list[int | None]:
    """For each of EGL's devices, its number in CUDA, if it has one. The two count differently."""
    get_function = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
    get_function.restype = ctypes.c_void_p
    list_devices, get_attribute = (
        ctypes.CFUNCTYPE(ctypes.c_uint)(get_function(name))
        for name in (b"eglQueryDevicesEXT", b"eglQueryDeviceAttribEXT")
    )
    devices, count, number = (ctypes.c_void_p * MAX_EGL_DEVICES)(), ctypes.c_int(), ctypes.c_ssize_t()
    list_devices(MAX_EGL_DEVICES, devices, ctypes.byref(count))
    return [
        number.value if get_attribute(ctypes.c_void_p(device), EGL_CUDA_DEVICE_NV, ctypes.byref(number)) else None
        for device in devices[: count.value]
    ]


if __name__ == "__main__":
    try:
        print("OpenGL: {}, drawing with {}".format(*choose()))
    except InputError as error:
        sys.exit(str(error))
