"""The compile cache. It can only save time: whatever goes wrong with it is a miss."""
