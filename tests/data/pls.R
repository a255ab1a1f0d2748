# Writes pls.json: the answers of mixOmics and pamr. Run it from here: Rscript pls.R
suppressMessages({library(mixOmics); library(pamr); library(jsonlite)})
HEAD <- 10
top <- function(m) unname(m[seq_len(HEAD), , drop = FALSE])
read <- function(path) {
  table <- read.csv(path)
  list(X = as.matrix(table[names(table) != "class"]), y = factor(table$class))
}
wine <- read("wine.csv")
khan <- read("../../examples/khan_train.csv.gz")
new <- read("../../examples/khan_test.csv.gz")
two <- function(d) list(X = d$X, y = factor(d$y == levels(d$y)[2]))
sets <- list(wine = wine, wine_two = two(wine), khan = khan, khan_two = two(khan))

# mixOmics calls the weights `loadings`, and the loadings `mat.c`.
answers <- function(fit) {
  W <- fit$loadings$X
  shown <- order(-rowSums(W^2))[seq_len(HEAD)]
  list(columns = shown - 1, weights = unname(W[shown, ]), loadings = unname(fit$mat.c[shown, ]),
       vip = unname(vip(fit)[shown, 3]), scores = top(fit$variates$X))
}
dense <- function(d) answers(plsda(d$X, d$y, 3, tol = 1e-24, max.iter = 5000))
sparse <- function(d) {
  fit <- splsda(d$X, d$y, 3, keepX = rep(5, 3), tol = 1e-24, max.iter = 5000)
  c(answers(fit), list(kept = lapply(1:3, function(a) unname(which(fit$loadings$X[, a] != 0)) - 1)))
}
centroids <- function(d, threshold) {
  invisible(capture.output(fit <- pamr.train(list(x = t(d$X), y = d$y))))
  say <- function(type) pamr.predict(fit, t(new$X), threshold, type)
  kept <- say("nonzero")
  list(threshold = unbox(threshold), kept = kept - 1, centroids = top(say("centroid")[kept, ]),
       posterior = top(say("posterior")))
}
found <- list(
  plsda = lapply(sets, dense), splsda = lapply(sets, sparse),
  pamr = list(khan = centroids(khan, 4), khan_two = centroids(two(khan), 3))
)
write_json(found, "pls.json", digits = I(9))
