"""Where stages are computed: local processes, a Dask cluster or Slurm jobs."""
