# The paper's fine-tuning on SPICE circuits.
preset: paper
size: tiny
stacking: sum
epochs: 32
batch_size: 128
lr: 3.0e-4
