"""dm_control tasks as an agent sees them. Call `gl.use` before importing `env` or `camera`."""
