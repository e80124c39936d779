"""Age from gait: Xu et al. (IEEE T-BIOM, 2021)."""
