"""Rendering a task's scene, over its own sky or over a backdrop."""

import mujoco
import numpy as np
from dm_control.mujoco import Camera as DMCamera
from dm_control.mujoco import Physics
from OpenGL import GL

from q2bench.config import EnvConfig
from q2bench.errors import InputError

FLOOR_GEOMS = ("floor", "ground")
# On manipulator and stacker, a painted wall stands in for the sky.
SKY_GEOMS = ("background",)
UNDRAWN_GROUP = 5
FLAG = mujoco.mjtRndFlag


class Camera:
    """Keeps its scene between frames. Make it before anything else renders `physics`: GL reads the quality once."""

    def __init__(self, physics: Physics, config: EnvConfig) -> None:
        model = physics.model
        if config.camera >= model.ncam:
            raise InputError(f"env.camera is {config.camera}, but this task has cameras 0 to {model.ncam - 1}.")
        self._physics = physics
        self._size = size = config.image_size
        model.vis.global_.offwidth = max(size, model.vis.global_.offwidth)
        model.vis.global_.offheight = max(size, model.vis.global_.offheight)
        if config.render == "draft":
            quality = model.vis.quality
            quality.shadowsize, quality.offsamples = 0, 0
            quality.numslices, quality.numstacks, quality.numquads = 10, 4, 1
        self._camera = DMCamera(physics, size, size, config.camera)
        if config.render == "draft":
            flags = self._camera.scene.flags
            flags[FLAG.mjRND_SHADOW] = flags[FLAG.mjRND_REFLECTION] = False

    def clear_the_view(self, hide_floor: bool) -> None:
        """Stop drawing what a backdrop replaces. Only the picture changes: a hidden floor still collides."""
        self._camera.scene.flags[FLAG.mjRND_SKYBOX] = False
        model = self._physics.model
        for name in SKY_GEOMS + (FLOOR_GEOMS if hide_floor else ()):
            geom = mujoco.mj_name2id(model.ptr, mujoco.mjtObj.mjOBJ_GEOM, name)
            if geom >= 0:
                model.geom_group[geom] = UNDRAWN_GROUP

    def render(self) -> np.ndarray:
        """uint8 RGB [size, size, 3], valid until the next call."""
        return self._camera.render()

    def render_over(self, backdrop: np.ndarray) -> np.ndarray:
        """The scene, with `backdrop` wherever its depth is the far plane's.

        A multisampled edge pixel is part body and part empty, which comes out black, yet it has a single depth:
        a mask from that depth leaves a dark fringe. The pixel's alpha is the share of its samples that passed the
        depth test, so filling the remainder with backdrop is the same mask, taken sample by sample.
        """
        scene = self.render()
        uncovered = 255 - self._coverage().astype(np.uint16)
        return np.minimum(scene + (backdrop * uncovered + 127) // 255, 255).astype(np.uint8)

    def _coverage(self) -> np.ndarray:
        """The alpha of the frame just read, as [size, size, 1]."""
        context = self._physics.contexts.mujoco.ptr
        rgba = np.empty((self._size, self._size, 4), np.uint8)
        with self._physics.contexts.gl.make_current():
            # Reading a multisampled frame has resolved it into a second buffer.
            GL.glBindFramebuffer(GL.GL_READ_FRAMEBUFFER, context.offFBO_r if context.offSamples else context.offFBO)
            GL.glReadPixels(0, 0, self._size, self._size, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, rgba)
            mujoco.mjr_restoreBuffer(context)
        return rgba[::-1, :, 3:]
