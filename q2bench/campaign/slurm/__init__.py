"""A campaign as Slurm job arrays."""
