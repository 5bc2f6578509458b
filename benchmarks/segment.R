# DNAcopy with its defaults. Reads int32 chromosome numbers, then float32 values sample by sample.
# Writes the segments, whose ends are 0-based probe rows, and prints the seconds that DNAcopy took.
arguments <- commandArgs(trailingOnly = TRUE)
probes <- as.integer(arguments[3])
samples <- as.integer(arguments[4])
input <- file(arguments[1], "rb")
chrom <- readBin(input, "integer", probes)
values <- matrix(readBin(input, "double", probes * samples, size = 4), probes)
close(input)

suppressMessages(library(DNAcopy))
set.seed(1)
seconds <- system.time({
    data <- CNA(values, chrom, seq_len(probes) - 1L, sampleid = paste0("s", seq_len(samples)), presorted = TRUE)
    found <- segment(smooth.CNA(data), verbose = 0)$output
})[["elapsed"]]

segments <- with(found, data.frame(
    column = as.integer(sub("s", "", ID)) - 1L, first = loc.start, last = loc.end, probes = num.mark, mean = seg.mean
))
write.csv(segments, arguments[2], row.names = FALSE)
cat(seconds)
