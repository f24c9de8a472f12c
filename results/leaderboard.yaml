# The leaderboard. Every configuration here is reported, whatever it scores.
#   mlbench run results/leaderboard.yaml --jobs -1 --timeout 30m
format_version: 1
methods:
  - all
  - ml-fro:loss=squared-hinge
  - lrml:ridge=tune
# One dataset of each family, chosen before any run. Proteins have their PseAAC features where
# there is a choice, since GO terms can name the location that is to be predicted.
datasets:
  - mulan
  - yahoo
  - text
  - 20ng
  - chd-49
  - gnegative-pseaac
  - gpositive-pseaac
  - human-go
  - image
  - langlog
  - ohsumed
  - plant-pseaac
  - reuters-k500
  - slashdot
  - stackex-chess
  - stackex-coffee
  - virus-pseaac
  - water-quality
  - yelp
