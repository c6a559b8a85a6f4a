"""One module of figures per topic of the talk."""
