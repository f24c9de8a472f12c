# The project's own gate: .ci/revisions.py holds these runs' scores to their revisions.
format_version: 1
methods:
  - all
  - ml-fro:kernel=rbf
  - ml-trace:loss=logistic
  - ml-fro:loss=squared-hinge
datasets: [digits-few, rank5-noisy, emotions, flags, medical]
