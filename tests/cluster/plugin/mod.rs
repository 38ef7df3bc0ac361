//! kubectl-podprep against the cluster.
