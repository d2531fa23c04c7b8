"""The work on whole data sets, and what the loss classes share."""
