"""Frames become statistics: EM, MAP and Gaussian selection."""
