# Usage: peers.R PEER SETTING VALUES ANSWERS PROBES COLUMNS SEED
# Reads int32 chromosome numbers, then float32 values column by column. Writes the peer's answers, with
# rows and columns counted from 0, and prints the seconds that the peer took.
arguments <- commandArgs(trailingOnly = TRUE)
setting <- as.numeric(arguments[2])
probes <- as.integer(arguments[5])
columns <- as.integer(arguments[6])
input <- file(arguments[3], "rb")
chrom <- readBin(input, "integer", probes)
values <- matrix(readBin(input, "double", probes * columns, size = 4), probes)
close(input)

peers <- list(
    # With its defaults, and sdundo if the setting is not 0.
    DNAcopy = function() {
        data <- CNA(values, chrom, seq_len(probes) - 1L, sampleid = paste0("s", seq_len(columns)), presorted = TRUE)
        undo <- if (setting > 0) "sdundo" else "none"
        with(segment(smooth.CNA(data), undo.splits = undo, undo.SD = setting, verbose = 0)$output, data.frame(
            column = as.integer(sub("s", "", ID)) - 1L, chrom, first = loc.start, last = loc.end,
            probes = num.mark, mean = seg.mean
        ))
    },
    # Every probe, in a window of as many as the setting says, without those that are 0.3 off centre.
    limma = function() {
        for (column in seq_len(columns)) for (y in split(values[, column], chrom)) {
            x <- which(is.finite(y))
            weights <- ifelse(abs(y[x] - median(y[x])) > 0.3, 1e-5, 1)
            if (length(x) > setting) weightedLowess(x, y[x], weights, span = setting / length(y), delta = 0)
        }
        data.frame(column = seq_len(columns) - 1L)
    },
    # All 17 models. A column is a clone.
    mclust = function() {
        best <- apply(values, 2, function(y) {
            bic <- mclustBIC(y[is.finite(y)], verbose = FALSE)
            c(which.max(apply(replace(bic, is.na(bic), -Inf), 1, max)), max(bic, na.rm = TRUE))
        })
        data.frame(column = seq_len(columns) - 1L, components = best[1, ], bic = best[2, ])
    }
)

suppressMessages(library(arguments[1], character.only = TRUE))
set.seed(as.integer(arguments[7]))
seconds <- system.time(answers <- peers[[arguments[1]]]())[["elapsed"]]
write.csv(answers, arguments[4], row.names = FALSE)
cat(seconds)
