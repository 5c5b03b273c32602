"""Users' lists and audio become recordings, trials and samples."""
