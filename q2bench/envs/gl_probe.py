"""A program that draws one frame with the back end that its arguments name, and prints its renderer."""

import os
import sys

from q2bench.envs import gl


def draw_a_frame(backend: gl.Backend) -> str:
    gl.use(backend, threads=1)
    from dm_control import mujoco
    from OpenGL import GL

    physics = mujoco.Physics.from_xml_string("<mujoco><worldbody><geom size='1'/></worldbody></mujoco>")
    if not physics.render(32, 32).any():
        raise RuntimeError("the frame is black")
    with physics.contexts.gl.make_current():
        renderer = GL.glGetString(GL.GL_RENDERER).decode()
    physics.free()
    return renderer


if __name__ == "__main__":
    try:
        print(draw_a_frame(gl.Backend(*sys.argv[1:])))
    except Exception as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())}", file=sys.stderr, flush=True)
        os._exit(1)  # A half-made context would bury this line under its own errors at exit.
