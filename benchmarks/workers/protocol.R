# The R workers' side of the exchange described in exchange.py.

# R follows an error with deferred warnings and other lines, and only the last line is reported.
options(warn = 1)
if (is.null(globalCallingHandlers())) globalCallingHandlers(error = function(error) {
  message(conditionMessage(error))
  quit(status = 1)
})

load_job <- function() {
  arguments <- commandArgs(trailingOnly = TRUE)
  setwd(file.path(arguments[1], if (getOption("rehearsing", FALSE)) "rehearsal" else "."))
  job <- new.env()
  for (argument in arguments[-1]) {
    value <- sub(".*=", "", argument)
    job[[sub("=.*", "", argument)]] <- if (grepl("^[0-9]", value)) as.double(value) else value
  }
  for (file in Sys.glob("*.in")) job[[sub("[.]in$", "", file)]] <- readBin(file, "double", file.size(file) / 8)
  job$x <- if (is.null(job$indptr)) {
    matrix(job$x, job$shape[1], job$shape[2])
  } else {
    Matrix::sparseMatrix(i = job$indices, p = job$indptr, x = job$x, dims = job$shape, index1 = FALSE)
  }
  job
}

rehearse <- function() {
  folder <- getwd()
  options(rehearsing = TRUE)
  source(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE)), local = new.env())
  options(rehearsing = FALSE)
  setwd(folder)
}

# Time fit(tolerance) on request. unpack turns its result into a list of lambdas, coef, intercept and solved.
serve <- function(package, fit, unpack) {
  if (getOption("rehearsing", FALSE)) return(fit(0))
  reply <- function(text) {
    cat(text, "\n")
    flush(stdout())
  }
  reply(sprintf("%s %s (R %s)", package, packageVersion(package), getRversion()))
  requests <- file("stdin", "r")
  while (length(request <- unlist(strsplit(readLines(requests, 1), " ")))) {
    answer <- "done"
    if (request[1] == "fit") {
      start <- Sys.time()
      result <- fit(as.double(request[2]))
      answer <- as.double(Sys.time() - start, units = "secs")
    } else if (request[1] == "rehearse") {
      rehearse()
    } else if (request[1] == "save") {
      parts <- unpack(result)
      for (name in names(parts)) writeBin(as.double(as.vector(parts[[name]])), name)
    } else {
      result <- NULL
      gc()
    }
    reply(answer)
  }
}
