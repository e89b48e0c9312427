# The paper's fine-tuning on reddit_threads.
preset: paper
size: tiny
stacking: sum
scope: 256
valid_fraction: 0.2
test_fraction: 0
epochs: 16
batch_size: 256
lr: 1.0e-4
weight_decay: 0
attention_dropout: 0
