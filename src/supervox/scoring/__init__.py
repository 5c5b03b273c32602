"""Cohort normalisation, fusion, calibration and decisions: the same for every method."""
