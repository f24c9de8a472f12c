# The leaderboard. Every configuration here is reported, whatever it scores.
# corel5k:dinov2-small is made from the photographs by `mlbench features`.
format_version: 1
protocol: tuned
methods:
  - lrml
  - ml-trace
  - ml-fro
  - ml-max
  - ml-none
  - cplst
  - leml
  - max-margin
  - adml
  - binary-relevance
  - classifier-chain
  - label-powerset
  - ml-knn
  - random-forest
  - prior
  - ml-fro:kernel=rbf
  - ml-fro:loss=squared-hinge
  - lrml:ridge=tune
datasets:
  - dataset: [birds, cal500, emotions, enron, flags, foodtruck, genbase, medical, scene, yeast]
    seeds: [0, 1, 2]
  - bibtex
  - corel5k-mulan
  - delicious
  - tmc2007-500
  - corel5k:dinov2-small
