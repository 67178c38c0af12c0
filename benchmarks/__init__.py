"""`make bench`: cxrgate's speed and memory, each figure beside its peer. docs/performance.md has the method."""
