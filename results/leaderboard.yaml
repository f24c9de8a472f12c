# The leaderboard. Every configuration here is reported, whatever it scores.
#   mlbench run results/leaderboard.yaml --jobs -1 --timeout 30m
format_version: 1
methods:
  - all
  - ml-fro:loss=squared-hinge
  - lrml:ridge=tune
datasets: [leaderboard]
