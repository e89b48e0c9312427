"""The graphon study of transfer (Zhu et al. 2026): its graphs, encodings, estimates, models and plots."""
