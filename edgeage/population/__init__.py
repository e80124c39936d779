"""Person search and people counting by age: section V of Xu et al. (IEEE T-BIOM, 2021)."""
