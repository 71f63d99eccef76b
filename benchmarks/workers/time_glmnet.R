# Time glmnet or cv.glmnet inside R.

source(file.path(dirname(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))), "protocol.R"))
suppressPackageStartupMessages(library(glmnet))

job <- load_job()
cv <- job$task == "cv"
y <- switch(job$family, cox = survival::Surv(job$y, job$events), multinomial = factor(job$y), job$y)
bounds <- if (is.null(job$bounds)) c(-Inf, Inf) else job$bounds

# By default glmnet may end a path once the deviance stops improving.
glmnet.control(fdev = 0, devmax = 1)

# cv.glmnet needs a foreach backend to run folds in parallel; this one forks as doMC does, with no further package.
foreach::setDoPar(function(loop, body, envir, data) {
  run <- function(variables) eval(body, variables, envir)
  parallel::mclapply(as.list(iterators::iter(loop)), run, mc.cores = job$threads)
})

solve_with <- function(solver, ...) {
  # A family's name selects glmnet's compiled solver; a family object would run the outer loop in R.
  solver(job$x, y, family = job$family, weights = job$weights, lambda = job$lambdas, alpha = job$alpha,
         standardize = job$standardize == 1, lower.limits = bounds[1], upper.limits = bounds[2],
         type.gaussian = if (job$method == "Gram") "covariance" else "naive",
         type.logistic = if (job$method == "modified Newton") "modified.Newton" else "Newton", ...)
}

fit <- function(tolerance) {
  if (tolerance > 0) glmnet.control(thresh = tolerance, maxit = 1e9)
  if (cv) solve_with(cv.glmnet, foldid = job$folds, parallel = job$threads > 1) else solve_with(glmnet)
}

unpack <- function(result) {
  path <- if (cv) result$glmnet.fit else result
  kept <- if (cv) path$lambda == result$lambda.min else TRUE
  # A multinomial fit has a matrix for each class, and the class varies fastest in what is saved.
  classes <- if (is.list(path$beta)) path$beta else list(path$beta)
  list(
    lambdas = path$lambda[kept],
    coef = do.call(rbind, lapply(classes, function(beta) as.vector(beta[, kept]))),
    intercept = if (job$family == "cox") 0 * path$lambda else path$a0[kept],
    solved = length(result$lambda)
  )
}

serve("glmnet", fit, unpack)
