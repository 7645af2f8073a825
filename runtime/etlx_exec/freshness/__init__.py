"""Prove that running a node would change nothing, so that `--stale` may skip it.

A record says: this recipe, on inputs of these digests, gave outputs of those. That stays true
whatever happens later, so a node is fresh exactly when its record matches what is there now.
Digests are kept under the stamp of the file or store that they were taken from. Any other writer
changes the stamp, so plain runs, clusters and crashes need not know about this package.
"""
