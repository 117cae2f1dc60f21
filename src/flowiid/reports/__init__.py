"""Tables, plots and the leaderboard site. They read result files and compute no score."""
