# Time glmnet or cv.glmnet inside R. timing.py describes the exchange.

# R follows an error with deferred warnings and other lines, and only the last line is reported.
options(warn = 1)
globalCallingHandlers(error = function(error) {
  message(conditionMessage(error))
  quit(status = 1)
})
suppressPackageStartupMessages(library(glmnet))

arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
cv <- arguments[2] == "1"
threads <- as.integer(arguments[3])
updates <- if (arguments[4] == "Gram") "covariance" else "naive"
hessian <- if (arguments[4] == "modified Newton") "modified.Newton" else "Newton"
# A name selects glmnet's compiled solver; a family object would run the outer loop in R.
family <- readLines("family")

read <- function(name) readBin(name, "double", file.size(name) / 8)
shape <- read("shape")
x <- if (file.exists("indptr")) {
  sparseMatrix(i = read("indices"), p = read("indptr"), x = read("x"), dims = shape, index1 = FALSE)
} else {
  matrix(read("x"), shape[1], shape[2])
}
y <- read("y")
grid <- read("grid")
alpha <- read("alpha")
folds <- read("folds")

# By default glmnet may end a path once the deviance stops improving.
glmnet.control(fdev = 0, devmax = 1)

# cv.glmnet needs a foreach backend to run folds in parallel; this one forks as doMC does, with no further package.
foreach::setDoPar(function(loop, body, envir, data) {
  parallel::mclapply(as.list(iterators::iter(loop)), function(variables) eval(body, variables, envir), mc.cores = threads)
})

solve_with <- function(solver, ...) {
  solver(x, y, family = family, lambda = grid, alpha = alpha, standardize = FALSE,
         type.gaussian = updates, type.logistic = hessian, ...)
}

fit <- function() {
  if (cv) solve_with(cv.glmnet, foldid = folds, parallel = threads > 1) else solve_with(glmnet)
}

reply <- function(text) {
  cat(text, "\n")
  flush(stdout())
}

reply(sprintf("glmnet %s (R %s)", packageVersion("glmnet"), getRversion()))
requests <- file("stdin", "r")
while (length(readLines(requests, 1))) {
  start <- Sys.time()
  result <- fit()
  reply(as.double(Sys.time() - start, units = "secs"))
}

path <- if (cv) result$glmnet.fit else result
kept <- if (cv) path$lambda == result$lambda.min else TRUE
writeBin(path$lambda[kept], "lambdas")
writeBin(as.vector(path$beta[, kept]), "coef")
writeBin(as.vector(path$a0[kept]), "intercept")
writeBin(as.double(length(result$lambda)), "solved")
