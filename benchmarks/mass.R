# Time MASS's leave-one-out: Rscript mass.R lda|qda TABLE ROWS BUDGET
# TABLE holds doubles, column by column, with the classes first.
# Prints the best time in seconds, and then the predicted classes.
arguments <- commandArgs(trailingOnly = TRUE)
analysis <- getExportedValue("MASS", arguments[1])
cells <- readBin(arguments[2], "double", file.size(arguments[2]) / 8)
table <- matrix(cells, nrow = as.integer(arguments[3]))
X <- table[, -1]
y <- factor(table[, 1])

now <- function() as.numeric(Sys.time())
result <- analysis(X, y, CV = TRUE)
best <- Inf
deadline <- now() + as.numeric(arguments[4])
while ((start <- now()) < deadline) {
  analysis(X, y, CV = TRUE)
  best <- min(best, now() - start)
}
cat(best, as.character(result$class))
