"""One module of verdict rules per topic of the talk."""
