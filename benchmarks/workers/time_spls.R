# Time spls inside R.

source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "protocol.R"))
invisible(capture.output(library(spls)))

job <- load_job()

fit <- function(tolerance) spls(job$x, job$y, K = job$components, eta = job$constant, scale.x = FALSE)

unpack <- function(model) {
  intercept <- model$mu - model$meanx %*% model$betahat
  list(lambdas = job$lambdas, coef = model$betahat, intercept = intercept, solved = 1)
}

serve("spls", fit, unpack)
