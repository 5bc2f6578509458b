# Simulates wavy series, and writes them with limma's exact fit to loess.tsv.gz. Run in this folder.
set.seed(1)
series <- function(name, n, window, masked = integer()) {
    x <- seq_len(n)
    y <- round(0.07 * sin(x / 30 + runif(1, 0, 6)) + 0.04 * rt(n, 5), 3)
    kept <- !(x %in% masked)
    # A span of exactly window / n could round up to one more probe.
    span <- min((window - 1e-6) / n, 1)
    fit <- limma::weightedLowess(x, y, ifelse(kept, 1, 1e-5), span = span, delta = 0)$fitted
    data.frame(series = name, window, y, kept = as.integer(kept), fit = round(fit, 7))
}
runs <- function(n, count, longest) unlist(lapply(sample(n, count), function(at) at + 0:sample(longest, 1)))

table <- rbind(
    series("published", 500, 50), series("odd", 300, 51), series("narrow", 200, 11),
    series("wide", 900, 200), series("short", 40, 50),
    series("scattered", 500, 50, sample(500, 50)), series("thinned", 500, 50, sample(500, 200)),
    series("runs", 700, 50, runs(700, 6, 90)), series("half", 700, 50, 150:520),
    series("ends", 500, 50, c(1:20, 470:490)), series("wide runs", 1000, 200, runs(1000, 4, 200))
)
write.table(table, gzfile("loess.tsv.gz"), sep = "\t", quote = FALSE, row.names = FALSE)
