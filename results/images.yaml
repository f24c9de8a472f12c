# Some of the leaderboard's methods on features of the Corel photographs, which
# `mlbench features` makes. They are of corel5k-mulan's family, so they are not ranked.
format_version: 1
methods: [
  norms, cplst, leml, max-margin, adml, binary-relevance, classifier-chain, label-powerset, ml-knn,
  random-forest, prior, "ml-fro:kernel=rbf", "ml-fro:loss=squared-hinge", "lrml:ridge=tune",
]
datasets: ["corel5k:dinov2-small"]
