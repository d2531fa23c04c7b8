"""The work on whole data sets: all pairs, barycenters and clustering."""
