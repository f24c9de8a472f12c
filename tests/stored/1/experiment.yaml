format_version: 1
datasets:
  - {dataset: train.csv, test: test.csv, labels: "last:2", header: true, decimal: point, seeds: [0]}
methods:
  - norms,cplst,leml,max-margin,adml,binary-relevance,classifier-chain,label-powerset,ml-knn,prior
  - {method: random-forest, name: forest, settings: {n_estimators: 2}}
  - {method: ml-fro, grid: {C: [0.01, 0.1]}, sweep: {kernel: [rbf]}}
protocol: tuned
metrics: [top-2]
scale: columns+rows
select: macro-auc
threshold: auto
save_predictions: true
save_models: true
out: runs
