# Simulates samples, and writes them to segments.signal.tsv.gz, and where DNAcopy starts each segment,
# counted from 0, to segments.tsv. Run in this folder.
suppressMessages(library(DNAcopy))
set.seed(1)
lengths <- c(1500, 600, 150)
n <- sum(lengths)
sample_signal <- function(index) {
    y <- 0.1 * rt(n, c(4, 8, 100)[1 + index %% 3]) + 0.05 * (index %% 2) * sin(seq_len(n) / 40)
    for (at in sample(n - 150, 12)) {
        probes <- at + 0:min(ceiling(rlnorm(1, 2, 1.2)), 150)
        y[probes] <- y[probes] + sample(c(-2, -0.55, -0.55, 0.35, 0.35), 1)
    }
    y[sample(n, 40)] <- NA
    round(y, 2)
}
signal <- sapply(1:18, sample_signal)
colnames(signal) <- paste0("s", 1:18)
chrom <- rep(seq_along(lengths), lengths)
write.table(cbind(chrom, pos = seq_len(n), signal), gzfile("segments.signal.tsv.gz"),
            sep = "\t", quote = FALSE, row.names = FALSE)

smoothed <- smooth.CNA(CNA(signal, chrom, seq_len(n) - 1L, sampleid = colnames(signal), presorted = TRUE))
starts <- function(undo, ...) with(segment(smoothed, verbose = 0, ...)$output,
                                   data.frame(undo, sample = ID, chrom, start = loc.start, mean = seg.mean))
write.table(rbind(starts(2, undo.splits = "sdundo", undo.SD = 2), starts(0)), "segments.tsv",
            sep = "\t", quote = FALSE, row.names = FALSE)
