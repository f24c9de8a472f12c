# The runs that the verdicts on LRML need beside the leaderboard's.
#   mlbench run results/verdicts.yaml --jobs -1 --timeout 30m
format_version: 1
datasets: [leaderboard]
parts:
  as-published:
    protocol: paper
    methods: [norms]
  best-case:
    methods: ["ml-trace:ridge=tune", "lrml:solver=sgd"]
  hidden:
    hide_labels: [0.8]
    methods: [lrml, "lrml:ridge=tune", ml-trace, "ml-trace:ridge=tune", ml-fro]
    # Each has a test set and 14 labels or more, without which a low rank could do little.
    datasets: [
      birds, corel5k-mulan, enron, genbase, medical, reuters-k500, slashdot, water-quality,
      yahoo-arts, yahoo-business, yahoo-computers, yeast,
    ]
