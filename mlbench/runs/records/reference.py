from mlbench.runs.records.store import REFERENCE, is_published, reference_folder, resolve_reference  # noqa: F401  # forward
