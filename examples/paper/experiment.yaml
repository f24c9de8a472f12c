# A whole paper's experiments. In this folder:
#   mlbench run experiment.yaml --jobs -1
#   pdflatex paper.tex
format_version: 1
out: runs
datasets: [digits-few, rank5-noisy]
folds: 3
methods:
  - {method: "graph_ridge:GraphRidge", name: GraphRidge}
  - {method: ml-fro, name: ML-Fro}
  - {method: ml-knn, name: ML-kNN}
compare:
  out: generated
  format: latex
  figure_format: pdf
  caption: false

parts:
  main:
    datasets: builtin
    folds: 5
    methods:
      - {method: "graph_ridge:GraphRidge", name: GraphRidge}
      - {method: ml-fro, name: ML-Fro}
      - {method: ml-trace, name: ML-Trace}
      - {method: ml-knn, name: ML-kNN}
    compare:
      - control: GraphRidge
        metrics: [average-precision, "ranking-loss:mulan", micro-f1, psp-3]
        tables: [journal, totals]
        panel: true
      - {control: GraphRidge, metric: seconds, table: journal}

  missing:
    hide_labels: [0, 0.3, 0.6, 0.8]
    hide_positives: [0.3, 0.6]
    compare:
      - {curve: hide-labels, metric: average-precision}
      - {curve: hide-positives, metric: average-precision}
      - {condition: hide-labels=0.6, metric: average-precision, objective_plot: true}

  noise:
    flip_labels: [0, 0.1, 0.2]
    compare: {curve: flip-labels, metric: average-precision}

  learning:
    train_share: [0.1, 0.3, 1]
    compare: {curve: train-share, metric: average-precision}

  sensitivity:
    methods:
      - method: "graph_ridge:GraphRidge"
        name: GraphRidge
        sweep: {smoothing: [0, 1, 10], C: [0.0001, 0.001, 0.01, 0.1]}
    compare:
      - {curve: C, metric: average-precision}
      - {curve: [smoothing, C], metric: average-precision}
