# Pre-training on ogbg-molhiv. The paper has no recipe for it; this one follows molpcba's.
preset: paper
size: mini
rows: 5.0e+8
batch_size: 1024
lr: 3.0e-4
clip: 5
