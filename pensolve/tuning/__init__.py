"""Choose hyperparameters: the automatic grid, folds, and cross-validation."""
