"""Find and genotype copy-number variants in whole cohorts."""
