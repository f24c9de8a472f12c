format_version: 1
datasets:
  sample: {path: train.csv, test: test.csv, labels: [x, y]}
suites:
  samples: [sample]
