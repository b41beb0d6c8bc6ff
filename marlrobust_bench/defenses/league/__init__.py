"""mrbench's own defense: a team trains against best responses, most of all against those that hurt it most."""
