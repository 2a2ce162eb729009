"""Running stages as jobs, on this machine or on Slurm."""
