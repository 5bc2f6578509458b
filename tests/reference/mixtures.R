# Simulates clones, and writes each with mclust's best model to mixtures.tsv.gz. Run in this folder.
suppressMessages(library(mclust))
set.seed(1)
clone <- function(index, n = 120) {
    copies <- if (index %% 3 == 0) 0 else rbinom(n, 2, runif(1)^2)
    y <- rnorm(1, 0, 0.04) + sample(c(-1, 1), 1) * runif(1, 0.08, 0.5) * copies + 0.04 * rt(n, 6)
    y <- round(y, if (index %% 10 == 0) 2 else 4) # Ties change how the start is cut.
    y[sample(n, rbinom(1, n, 0.04))] <- NA
    best <- Mclust(y[!is.na(y)], verbose = FALSE)
    c(components = best$G, pooled = best$modelName != "V", bic = round(best$bic, 4), y = y)
}
write.table(t(sapply(1:300, clone)), gzfile("mixtures.tsv.gz"), sep = "\t", quote = FALSE, row.names = FALSE)
