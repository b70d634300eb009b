"""The viewer, in Chromium. A package, so that its tests share one browser."""
