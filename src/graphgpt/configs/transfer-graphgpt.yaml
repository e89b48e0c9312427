# The graphon study with GraphGPT as the classifier. A walk has a row for each edge, so the graphs are small.
dataset:
  total_budget: 1500
  graphon_type: fourier
  num_terms: 2
  coeff_scale: 0.4
  rho: 0.3
  sampling_mode: uniform_bernoulli
  train_sizes: [12, 16, 20, 24]
  test_sizes: [32, 40]
  per_class_test: 10
train:
  model: graphgpt
  hidden: 64
  epochs: 10
  lr: 0.004
pe:
  k: 8
