//! Every manifest and chart in examples/, applied to the cluster.
