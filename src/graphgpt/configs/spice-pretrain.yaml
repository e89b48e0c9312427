# The paper's pre-training on SPICE circuits.
preset: paper
size: tiny
stacking: sum
rows: 1.0e+9
batch_size: 128
lr: 3.0e-4
