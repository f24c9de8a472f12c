format_version: 2
datasets:
  sample: {path: ../1/train.csv, test: ../1/test.csv, labels: [x, y], terms: Free to use.}
  remote:
    note: It is made up.
    url: [https://example.org/first, https://example.org/second]
    labels: tags:tags
    text: body
    group: customer
    time: opened
    dates: day-first
    tag_separator: "#"
    files:
      train:
        name: tickets.csv
        size: 0
        sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855
