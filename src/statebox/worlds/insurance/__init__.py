"""Hollowquill Mutual, a made-up car insurer."""
