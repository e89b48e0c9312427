# The paper's pre-training on ogbg-molpcba.
preset: paper
size: mini
rows: 8.0e+9
warmup: 0.0125
batch_size: 1024
lr: 3.0e-4
clip: 5
