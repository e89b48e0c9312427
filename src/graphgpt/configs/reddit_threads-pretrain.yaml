# The paper's pre-training on reddit_threads.
preset: paper
size: tiny
stacking: sum
scope: 256
valid_fraction: 0.2
test_fraction: 0
rows: 1.0e+8
batch_size: 128
lr: 3.0e-4
