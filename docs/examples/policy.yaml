hard: {min_pass_rate: 0.95, max_regressions: 0}
soft:
  # Advisory until people have labelled enough for the judge to be trusted.
  - {criterion: clear, judge: reader, max_drop: 0.05, advisory: true}
on_inconclusive: block
