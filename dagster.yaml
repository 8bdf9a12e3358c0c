# For `dagster dev` in this folder: it shows the history that `corpus build` writes.
storage:
  sqlite:
    base_dir: data/dagster
telemetry:
  enabled: false
