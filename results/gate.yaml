# The project's own gate: .ci/run checks these runs against results/baseline.
format_version: 1
methods:
  - all
  - ml-fro:kernel=rbf
  - ml-trace:loss=logistic
  - ml-fro:loss=squared-hinge
datasets: [digits-few, rank5-noisy, emotions, flags, medical]
